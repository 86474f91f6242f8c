"""Noticing that another client creates or deletes, so that our batches can make room for it."""

import threading
import time

from graphdb_ext.db.connection import Connection
from graphdb_ext.db.read.census import totals

# Setting a property on a relationship deadlocks with its uncommitted deletion, and the other client is the
# one to fail. So beside such a client, only this share of the relationships is written at once, or this many.
_BATCH_SHARE = 1 / 600
_SMALLEST_BATCH = 12
_SECONDS_BETWEEN_LOOKS = 0.1


class OtherWriters:
    """Watches the numbers of nodes and relationships, which the server keeps. Hold `turn` to write alone."""

    def __init__(self, connection: Connection, relationships: int) -> None:
        """`relationships` is how many the enriched graph has."""
        self._relationships = relationships
        self._connection = connection
        self._counts = totals(connection)
        self._seen = False
        self._next_look = 0.0
        self.turn = threading.Lock()

    def look(self, ignore_relationships: bool = False) -> None:
        """Compare the counts with the last ones. Ignore relationships while we make or delete links."""
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        if not self._seen:
            before, self._counts = self._counts, totals(self._connection)
            compared = ["nodes"] if ignore_relationships else list(before)
            self._seen |= any(before[kind] != self._counts[kind] for kind in compared)

    def batch_limit(self, ignore_relationships: bool) -> int | None:
        """Return the largest batch of relationships, or None if no other client was seen."""
        if time.monotonic() >= self._next_look:
            self.look(ignore_relationships)
        return max(_SMALLEST_BATCH, int(self._relationships * _BATCH_SHARE)) if self._seen else None
