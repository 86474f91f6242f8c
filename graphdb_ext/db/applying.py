"""Running edits under a claim: in one transaction if they fit, else in fenced batches."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from graphdb_ext.db.batches import THREADS, in_batches
from graphdb_ext.db.claim import Claim
from graphdb_ext.db.connection import BatchTooLargeError, Transaction
from graphdb_ext.db.edits import Edit
from graphdb_ext.progress import stage

BATCH_SIZE = 5_000
_VALUES_AN_ENTITY = 32  # wider entities count as several
# A transaction of the user's deadlocks with a batch that holds two of the relationships that it locks, and it is
# the one to fail. So relationships go one batch at a time, and a batch is a small share of them.
_RELATIONSHIP_WEIGHT = 3
_RELATIONSHIP_SHARE = 1 / 80
_FEWEST_RELATIONSHIPS = 40


def apply_edits(
    claim: Claim,
    edits: Sequence[Edit],
    batch_size: int,
    finish: Callable[[Transaction, Counter[str]], None],
    timings: dict[str, float],
) -> Counter[str]:
    """Apply the edits in order, then `finish`, and return what was written, unchanged, skipped and removed."""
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
        size, threads = batch_size / _weight(edit), THREADS
        if edit.entity == "relationship":
            size, threads = min(size, max(_FEWEST_RELATIONSHIPS, edit.count * _RELATIONSHIP_SHARE)), 1
        with stage(f"{'clear' if edit.removes else 'write'} {edit.title}", edit.count, timings) as advance:
            counts = in_batches(edit.count, max(1, int(size)), partial(_batch, claim, edit), advance, threads)
        tally.update(_tally(edit, counts))
    claim.connection.transact(lambda tx: finish(tx, tally), write=True)
    return tally


def _batch(claim: Claim, edit: Edit, part: slice) -> tuple[int, int]:
    def work(tx: Transaction) -> tuple[int, int]:
        found, changed = edit.apply(tx, part)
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
