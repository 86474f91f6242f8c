"""Pickle values for other machines, so that each large array travels only once."""

import io
import pickle
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdb_ext.runtime.aligned import CACHE_LINE, zeros

_LARGE_BYTES = 2**16


class Parcel:
    """An array's bytes. They keep their place in a cache line, where a network buffer would shift them."""

    def __init__(self, content: Any, shift: int) -> None:
        if content.ctypes.data % CACHE_LINE != shift:
            received, content = content, zeros((shift + len(content),), np.uint8)[shift:]
            content[:] = received
        self.content, self._shift = content, shift

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.content, self._shift)

    def __sizeof__(self) -> int:
        return len(self.content)


class Shipper:
    """`send` delivers a parcel and returns a handle to it, which is kept for as long as its array lives."""

    def __init__(self, send: Callable[[Parcel], Any]) -> None:
        self._send = send
        self._handles: dict[int, tuple[weakref.ref[Any], Any]] = {}

    def pack(self, value: Any) -> tuple[bytes, list[Any]]:
        """Return the value's pickle without its large arrays, and their handles."""
        self._handles = {key: entry for key, entry in self._handles.items() if entry[0]() is not None}
        file, handles = io.BytesIO(), list[Any]()

        class Packer(pickle.Pickler):
            def persistent_id(_, view: Any) -> Any:
                if type(view) is not np.ndarray or view.nbytes < _LARGE_BYTES or view.dtype.hasobject:
                    return None
                owner = view.base if isinstance(view.base, np.ndarray) else view  # views share their owner
                if not owner.flags.c_contiguous:
                    return None
                if id(owner) not in self._handles:
                    parcel = Parcel(owner.reshape(-1).view(np.uint8), owner.ctypes.data % CACHE_LINE)
                    self._handles[id(owner)] = weakref.ref(owner), self._send(parcel)
                handles.append(self._handles[id(owner)][1])
                offset = view.ctypes.data - owner.ctypes.data
                return len(handles) - 1, view.shape, view.dtype, offset, view.strides

        Packer(file, pickle.HIGHEST_PROTOCOL).dump(value)
        return file.getvalue(), handles


def unpack(packed: bytes, parcels: list[Parcel]) -> Any:
    """Return the value of `Shipper.pack`, given the parcels behind its handles."""
    views: dict[Any, Any] = {}  # what was one array stays one

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> Any:
            number, shape, dtype, offset, strides = reference
            view = np.ndarray(shape, dtype, parcels[number].content, offset, strides)
            return views.setdefault((view.ctypes.data, shape, dtype, strides), view)

    return Unpacker(io.BytesIO(packed)).load()
