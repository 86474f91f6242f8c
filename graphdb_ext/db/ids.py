"""Element ids by the million, as arrays of ASCII bytes."""

from collections.abc import Sequence

import numpy as np

from graphdb_ext.numerics.arrays import Array, BoolArray, IntArray

_IN_CACHE = 2**15


def pack_ids(ids: Sequence[str]) -> Array:
    """Return element ids in their compact form."""
    return np.array(ids, dtype=np.bytes_)


def unpack_ids(ids: Array) -> list[str]:
    """Return compact element ids as the driver takes them."""
    return list(map(bytes.decode, ids.tolist()))


def store_order(ids: Array) -> IntArray:
    """Return the number that each compact id ends in. One database's nodes differ in nothing else.

    An element id ends in its record's number. Writing in that order touches each page once, and keeps a
    node's relationships together, so that fewer batches meet a deletion.
    """
    numbers = np.zeros(len(ids), dtype=np.int64)
    letters = np.ascontiguousarray(ids).view(np.uint8).reshape(len(ids), ids.itemsize)
    for start in range(0, len(ids), _IN_CACHE):
        some = numbers[start : start + _IN_CACHE]
        for letter in np.ascontiguousarray(letters[start : start + _IN_CACHE, -13:].T):
            digit = letter - np.uint8(ord("0"))
            is_digit = digit < 10
            some *= is_digit * np.uint8(10) + (letter == 0)  # padding keeps the number, and text clears it
            some += digit * is_digit
    return numbers


def first_occurrences(ids: Array) -> BoolArray:
    """Tell which of `ids` do not come earlier as well."""
    numbers = np.sort(store_order(ids))
    first = np.full(len(ids), (numbers[1:] != numbers[:-1]).all())  # which spares sorting them as text
    if not first.all():
        first[np.unique(ids, return_index=True)[1]] = True
    return first


def overlap(ids: Array, others: Array) -> tuple[BoolArray, Array]:
    """Tell which of `ids` are in `others`, and return the rest of `others`."""
    if not len(ids) or not len(others):
        return np.zeros(len(ids), dtype=bool), others
    # Numbers are looked up far sooner than text, and soonest in order. The text is compared afterwards.
    ours, theirs = store_order(ids), store_order(others)
    our_order, their_order = np.argsort(ours), np.argsort(theirs)
    at = np.empty(len(ids), np.int64)
    at[our_order] = their_order[theirs[their_order].searchsorted(ours[our_order]).clip(max=len(others) - 1)]
    found, met = others[at] == ids, np.zeros(len(others), bool)
    met[at[found]] = True
    # Ids that share a number are repeated, or come from two databases.
    doubtful = ~found & (theirs[at] == ours)
    found[doubtful] = np.isin(ids[doubtful], others) if doubtful.any() else False
    rest = others[~met]
    return found, rest[~np.isin(rest, ids[np.isin(ours, theirs[~met])])]
