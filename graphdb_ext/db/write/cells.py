"""One field's values in one flat form, whether computed or read from the database, and their differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any, Self

import numpy as np

from graphdb_ext.db.names import quote
from graphdb_ext.model.enrichment import Column, Scale
from graphdb_ext.numerics.arrays import Array, FloatArray, IntArray, spans

ABSENT, MALFORMED = -1, -2
_TYPES: dict[str, type] = {"f": float, "i": int, "u": int, "b": bool}


def item_type(column: Column) -> type:
    """Return the Python type of a column's values, or of the items of its lists."""
    return _TYPES.get(column.values.dtype.kind, str)


def stored(variable: str, name: str) -> str:
    """Return the expression that reads a property for `Cells.read`. NaN, which we never store, means none."""
    return f"coalesce({variable}.{quote(name)}, NaN)"


@dataclass(frozen=True, eq=False)
class Cells:
    """The entities' values, end to end. A scalar's length is 1, and a length may be ABSENT or MALFORMED."""

    values: Array
    lengths: IntArray

    @classmethod
    def of(cls, column: Column) -> Self:
        """Return what would be stored."""
        lengths, values = column.lengths, column.values.ravel()
        if column.present is None:
            return cls(values, lengths)
        return cls(values[column.present.repeat(lengths)], np.where(column.present, lengths, ABSENT))

    @classmethod
    def read(cls, found: Sequence[Any], kind: type, lists: bool) -> Self:
        """Return what is stored. Anything but a `kind`, or a list of them if `lists`, is malformed."""
        if not lists and kind is not str and set(map(type, found)) == {kind}:
            values: Array = np.fromiter(found, kind, len(found))
            present = ~np.isnan(values)
            return cls(values[present], np.where(present, 1, ABSENT))
        if lists:  # whose items are all of one type
            sizes = [
                len(one) if type(one) is list and (not one or type(one[0]) is kind) else _fault(one)
                for one in found
            ]
        else:
            sizes = [1 if type(one) is kind and one == one else _fault(one) for one in found]
        lengths = np.array(sizes, np.int64)
        kept = compress(found, (lengths > 0).tolist())
        items = chain.from_iterable(kept) if lists else kept
        return cls(np.fromiter(items, object if kind is str else kind, lengths.clip(0).sum()), lengths)

    @cached_property
    def counts(self) -> IntArray:
        """How many values each entity has."""
        return self.lengths.clip(0)

    @cached_property
    def starts(self) -> IntArray:
        """Where each entity's values begin."""
        return self.counts.cumsum() - self.counts

    def leading(self, counts: IntArray) -> Array:
        """Return the first `counts` values of each entity."""
        return self.values if np.array_equal(counts, self.counts) else self.values[spans(self.starts, counts)]

    def shared_gaps(self, other: Self, scale: Scale) -> FloatArray:
        """Return each entity's largest gap, over the positions that it has in both."""
        shared = np.minimum(self.counts, other.counts)
        return largest(gap(self.leading(shared), other.leading(shared), scale), shared)

    def gaps(self, other: Self, scale: Scale) -> FloatArray:
        """Return each entity's largest gap, which is infinite if its lengths differ."""
        return np.where(self.lengths == other.lengths, self.shared_gaps(other, scale), np.inf)


def _fault(value: Any) -> int:
    return MALFORMED if value == value else ABSENT


def gap(old: Array, new: Array, scale: Scale) -> FloatArray:
    """Return how far values are apart: 0 only if they are equal, and infinite if no tolerance applies."""
    if scale == "exact":
        return np.where(old == new, 0.0, np.inf)
    with np.errstate(all="ignore"):
        apart = np.abs(old - new) if scale == "absolute" else np.abs(np.log(old / new))
    return np.where(old == new, 0.0, np.where(apart >= 0, apart + np.finfo(float).tiny, np.inf))


def largest(values: FloatArray, counts: IntArray) -> FloatArray:
    """Return the largest of each run of `counts` values, or 0 for an empty one."""
    found, some = np.zeros(len(counts)), counts > 0
    if len(values) == np.count_nonzero(some):
        found[some] = values
    else:
        found[some] = np.maximum.reduceat(values, (counts.cumsum() - counts)[some])
    return found
