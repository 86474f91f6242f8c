"""Running edits under a claim: in one transaction if they fit, else in fenced batches."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from graphdb_ext.db.batches import in_batches
from graphdb_ext.db.claim import Claim
from graphdb_ext.db.connection import BatchTooLargeError, Connection, Transaction
from graphdb_ext.db.edits import Edit
from graphdb_ext.progress import stage

BATCH_SIZE = 5_000
_VALUES_AN_ENTITY = 32  # wider entities count as several
_RELATIONSHIP_WEIGHT = 3
# A transaction that deletes or creates relationships can deadlock with a batch, and is the one to fail. So
# while another client does that, a batch of relationships is a small share of them, and at least this many.
_SHARE_BESIDE_OTHERS = 1 / 2000
_FEWEST_BESIDE_OTHERS = 40
_COUNTS = """
CALL () { MATCH (n) RETURN count(n) AS nodes }
CALL () { MATCH ()-[r]->() RETURN count(r) AS relationships }
RETURN nodes, relationships
"""


class OtherWriters:
    """Notices that another client creates or deletes, from the counts that the server keeps."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._counts = connection.read(_COUNTS)[0]
        self._seen = False
        self.turn = threading.Lock()

    def seen(self, by_nodes_alone: bool = False) -> bool:
        """Tell whether the counts ever changed. While we change links, only the nodes' can tell."""
        if not self._seen:
            before, self._counts = self._counts, self._connection.read(_COUNTS)[0]
            self._seen |= (
                before["nodes"] != self._counts["nodes"] if by_nodes_alone else before != self._counts
            )
        return self._seen


def apply_edits(
    claim: Claim,
    others: OtherWriters,
    edits: Sequence[Edit],
    batch_size: int,
    finish: Callable[[Transaction, Counter[str]], None],
    timings: dict[str, float],
) -> Counter[str]:
    """Apply the edits in order, then `finish`, and count the written, unchanged, skipped and removed."""
    edits = [edit for edit in edits if edit.count]

    def at_once(tx: Transaction) -> Counter[str]:
        tally = Counter[str]()
        for edit in edits:
            tally.update(_tally(edit, [edit.apply(tx, slice(0, edit.count))]))
        finish(tx, tally)
        return tally

    if sum(edit.count * _weight(edit) for edit in edits) <= batch_size:
        with suppress(BatchTooLargeError), stage("write", timings=timings):
            return claim.connection.transact(at_once, write=True)

    tally = Counter[str]()
    for edit in edits:
        size = max(1, int(batch_size / _weight(edit)))
        with stage(f"{'clear' if edit.removes else 'write'} {edit.title}", edit.count, timings) as advance:
            if edit.entity == "node":
                others.seen()
                counts = in_batches(edit.count, size, partial(_batch, claim, edit, 0), advance)
            else:
                parts = in_batches(edit.count, size, partial(_with_care, claim, edit, others), advance)
                counts = [count for part in parts for count in part]
        if edit.title == "links":
            others.seen(by_nodes_alone=True)  # takes in our own change of the count
        tally.update(_tally(edit, counts))
    claim.connection.transact(lambda tx: finish(tx, tally), write=True)
    return tally


def _with_care(claim: Claim, edit: Edit, others: OtherWriters, part: slice) -> list[tuple[int, int]]:
    """Apply a slice of relationships: whole if we are alone, or else in small batches, one at a time."""
    count, links = part.stop - part.start, edit.title == "links"
    seen = others.seen(by_nodes_alone=links)
    size = max(_FEWEST_BESIDE_OTHERS, int(edit.count * _SHARE_BESIDE_OTHERS)) if seen else count
    # Links lock their ends, so two batches of them would deadlock each other.
    with others.turn if seen or links else nullcontext():
        return in_batches(count, size, partial(_batch, claim, edit, part.start), threads=1)


def _batch(claim: Claim, edit: Edit, offset: int, part: slice) -> tuple[int, int]:
    def work(tx: Transaction) -> tuple[int, int]:
        found, changed = edit.apply(tx, slice(offset + part.start, offset + part.stop))
        if changed:
            claim.fence(tx, "SET c.state = 'unfinished'")
        return found, changed

    return claim.connection.transact(work, write=True)


def _weight(edit: Edit) -> float:
    return max(_RELATIONSHIP_WEIGHT if edit.entity == "relationship" else 1, edit.width / _VALUES_AN_ENTITY)


def _tally(edit: Edit, counts: Sequence[tuple[int, int]]) -> dict[str, int]:
    found, changed = map(sum, zip(*counts, strict=True))
    if edit.removes:
        return {f"{edit.title}_removed": changed}
    outcomes = {"written": changed, "unchanged": found - changed, "skipped": edit.count - found}
    return {f"{edit.title}_{outcome}": count for outcome, count in outcomes.items()}
