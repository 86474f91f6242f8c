"""A row of a block as one machine vector, for kernels. numba does not vectorise loops as short as a row.

`load` gives a value that can be added, subtracted and multiplied, also with numbers. `store` puts it back.
On an array of one dimension they read and write plain numbers, so one kernel serves both.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from graphdb_ext.runtime.kernels import compiled

BLOCK_WIDTH = 16  # columns: in single precision, one cache line
ARCS_AHEAD, NODES_AHEAD = 32, 8  # how early to prefetch: a few hundred nanoseconds of work

# The kernels allocate nothing. Without reference counts they compile sooner, and threads share no counters.
kernel = compiled(error_model="numpy", fastmath={"reassoc", "contract"}, _nrt=False, forceinline=True)


class _Row(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Row({dtype})")


@register_model(_Row)
class _RowModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: _Row) -> None:
        super().__init__(manager, row, ir.VectorType(manager.lookup(row.dtype).get_value_type(), BLOCK_WIDTH))


def _row_type(array: Any) -> Any:
    return _Row(array.dtype) if array.ndim == 2 else array.dtype


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    view = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(row, builder.extract_value(view.strides, 0))
    start = builder.bitcast(view.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if not isinstance(wanted, _Row):
        return context.cast(builder, value, given, wanted)
    vector, lane = context.get_value_type(wanted), ir.IntType(32)
    if not isinstance(given, _Row):
        number = context.cast(builder, value, given, wanted.dtype)
        first = builder.insert_element(vector(None), number, lane(0))
        return builder.shuffle_vector(first, first, ir.VectorType(lane, BLOCK_WIDTH)(None))
    if given == wanted:
        return value
    return (builder.fpext if wanted.dtype == types.float64 else builder.fptrunc)(value, vector)


@intrinsic
def load(_context: Any, array: Any, row: Any) -> Any:
    """Return array[row]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, arguments, kind), align=4)

    return _row_type(array)(array, row), generate


@intrinsic
def store(_context: Any, array: Any, row: Any, value: Any) -> Any:
    """Set array[row] = value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = _converted(context, builder, arguments[2], value, _row_type(array))
        builder.store(stored, _address(context, builder, signature, arguments, stored.type), align=4)

    return types.void(array, row, value), generate


@intrinsic
def prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Ask for the first cache line of array[row], so that random reads overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, flag = _address(context, builder, signature, arguments, ir.IntType(8)), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, flag(0), flag(3), flag(1)])

    return types.void(array, row), generate


def _define(symbol: Any, instruction: str) -> None:
    """Let a number or a row stand on the left of a row. The result has the precision of the wider row."""

    def result_type(left: Any, right: Any) -> Any:
        if isinstance(right, _Row) and isinstance(left, _Row | types.Number):
            return left if left == _Row(types.float64) else right
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            _converted(context, builder, value, given, signature.return_type)
            for value, given in zip(arguments, signature.args, strict=True)
        )
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(symbol)(lambda _context: result_type)
    for left in _Row, types.Number:
        lower_builtin(symbol, left, _Row)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
