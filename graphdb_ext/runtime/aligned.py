"""Arrays that start on a cache line, so that a row of that length takes one read from memory and not two."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

CACHE_LINE = 64


def zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return zeros that start on a cache line."""
    length = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(length + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + length].view(dtype).reshape(shape)
