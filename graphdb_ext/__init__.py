"""Random-walk analytics for Neo4j."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphdb_ext.errors import (
    AccuracyError,
    AlreadyRunningError,
    ConflictError,
    DatabaseError,
    Error,
    InputError,
    TooLargeError,
    UnreachableError,
)

if TYPE_CHECKING:
    from graphdb_ext.database import Database, connect
    from graphdb_ext.graph import Graph
    from graphdb_ext.methods.cluster import cluster, clusters
    from graphdb_ext.methods.hitting import hitting
    from graphdb_ext.methods.outliers import outliers
    from graphdb_ext.methods.prepare import prepare

__all__ = [
    "AccuracyError",
    "AlreadyRunningError",
    "ConflictError",
    "Database",
    "DatabaseError",
    "Error",
    "Graph",
    "InputError",
    "TooLargeError",
    "UnreachableError",
    "cluster",
    "clusters",
    "connect",
    "hitting",
    "outliers",
    "prepare",
]

# Loaded on first use, so that the command starts without NumPy, numba or the driver.
_HOMES = {
    "Database": "database",
    "connect": "database",
    "Graph": "graph",
    "cluster": "methods.cluster",
    "clusters": "methods.cluster",
    "prepare": "methods.prepare",
    "hitting": "methods.hitting",
    "outliers": "methods.outliers",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
