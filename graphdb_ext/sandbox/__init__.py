"""A throwaway local Neo4j, with neither Docker nor an installed Java."""

from graphdb_ext.sandbox.server import Sandbox

__all__ = ["Sandbox"]
