"""Arrays in, arrays out: solvers, commute times, neighbour search and diffusion."""

import os
import tempfile
from pathlib import Path

# numba refuses to load a cached kernel with nowhere to write, as under a service account without a home.
if "NUMBA_CACHE_DIR" not in os.environ and not any(
    os.access(folder, os.W_OK)
    for folder in (Path(__file__).parent, os.path.expanduser("~"))  # noqa: PTH111
):
    _cache = tempfile.TemporaryDirectory(prefix="graphdb-ext-kernels-")
    os.environ["NUMBA_CACHE_DIR"] = _cache.name
