"""The errors that the product raises, and the wording that they share."""

import difflib
from collections.abc import Iterable, Sequence


class Error(Exception):
    """The root of every error. The message is one line that names the cause and the fix."""

    exit_code = 1


class InputError(Error, ValueError):
    """The graph, an option, a name or a file cannot be used as it is."""

    exit_code = 2


class TooLargeError(InputError):
    """The work would pass a stated limit, or the memory of this machine."""


class ConflictError(InputError):
    """A write would destroy something: data of another owner, or most of an earlier run."""


class AccuracyError(Error, ArithmeticError):
    """A result could not be computed as accurately as promised."""


class DatabaseError(Error):
    """The server refused a request."""


class UnreachableError(DatabaseError):
    """The server cannot be reached, does not answer, or rejects the credentials."""

    exit_code = 3


class AlreadyRunningError(Error):
    """Another run holds the enrichment."""

    exit_code = 4


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name closest to `wrong`."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    close = difflib.get_close_matches(wrong.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {examples(list(by_folded.values()), most=12)}." if by_folded else "There are none."


def examples(values: Sequence[object], most: int = 5) -> str:
    """Return the first few of `values` for a message."""
    shown = ", ".join(repr(value)[:80] for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
