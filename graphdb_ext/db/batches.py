"""Moving many values in bounded transactions, as columns: far faster than the driver's rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, TypeAlias, TypeVar

from graphdb_ext.db.connection import Connection, Transaction
from graphdb_ext.db.failures import BatchTooLargeError
from graphdb_ext.db.ids import unpack_ids
from graphdb_ext.db.names import quote
from graphdb_ext.db.scopes import unindexed
from graphdb_ext.numerics.arrays import Array
from graphdb_ext.runtime.progress import Advance

Outcome = TypeVar("Outcome")
Columns: TypeAlias = dict[str, list[Any]]
Entity: TypeAlias = Literal["node", "relationship"]

# While the server works on one batch, Python packs or unpacks the other.
THREADS = 2


def in_batches(
    count: int,
    size: int,
    work: Callable[[slice], Outcome],
    advance: Advance = lambda done: None,
    threads: int = THREADS,
) -> list[Outcome]:
    """Call `work` on slices that cover `count` items, halving each one that proves too large."""

    def run(start: int, stop: int) -> list[Outcome]:
        try:
            outcome = work(slice(start, stop))
        except BatchTooLargeError:
            if stop - start == 1:
                raise
        else:
            advance(stop - start)
            return [outcome]
        middle = (start + stop) // 2
        return run(start, middle) + run(middle, stop)

    if count <= size:
        return run(0, count) if count else []
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda start: run(start, min(start + size, count)), range(0, count, size))
        return [outcome for part in parts for outcome in part]


def seek(entity: Entity, variable: str) -> str:
    """Return Cypher that binds `variable` to each entity of `$gdx_ids`, and `gdx_i` to its position."""
    # With a label or an end in the pattern, the planner may scan or expand for each row.
    pattern = f"({variable})" if entity == "node" else f"()-[{variable}]->()"
    return (
        "UNWIND range(0, size($gdx_ids) - 1) AS gdx_i\n"
        f"MATCH {pattern} WHERE elementId({variable}) = $gdx_ids[gdx_i]\n"
    )


def projected(variable: str, properties: Iterable[str]) -> str:
    """Return a map of an entity's `properties`. That reads its record once, and not once for each."""
    return f"{variable} {{{', '.join(f'.{quote(name)}' for name in dict.fromkeys(properties))}}}"


def collected(expressions: Mapping[str, str]) -> str:
    """Return a RETURN clause with one list for each expression."""
    # collect drops nulls, which would shift one column against the others.
    return "RETURN " + ", ".join(
        f"collect(coalesce({text}, false)) AS {name}" for name, text in expressions.items()
    )


def streamed(
    connection: Connection, match: str, expressions: Mapping[str, str], parameters: Mapping[str, Any]
) -> Columns:
    """Return the same columns as `collected`, sent row by row: slower, but the server holds none of it."""
    returned = ", ".join(f"coalesce({text}, false)" for text in expressions.values())

    def read(tx: Transaction) -> Columns:
        records = [row for (row,) in tx.run(f"{match}\nRETURN [{returned}]", dict(parameters))]
        return {name: [record[at] for record in records] for at, name in enumerate(expressions)}

    return connection.transact(read)


def look_up(
    connection: Connection,
    entity: Entity,
    ids: Array,
    expressions: Mapping[str, str],
    condition: str = "true",
    parameters: Mapping[str, Any] | None = None,
) -> Columns:
    """Return columns for the entities of `ids` that exist and meet `condition`; `at` has their positions.

    In the expressions a node is `n` and a relationship is `r`.
    """
    variable = entity[0]
    query = f"{seek(entity, variable)}WITH {variable}, gdx_i WHERE {unindexed(condition)}\n" + collected(
        {"at": "gdx_i + $gdx_first", **expressions}
    )

    def read(part: slice) -> Columns:
        return connection.read(
            query, **parameters or {}, gdx_ids=unpack_ids(ids[part]), gdx_first=part.start
        )[0]

    return joined(["at", *expressions], in_batches(len(ids), 20_000, read))


def joined(names: Sequence[str], parts: Sequence[Columns]) -> Columns:
    """Return the columns of `parts`, end to end."""
    columns: Columns = {name: [] for name in names}
    for part in parts:
        for name in names:
            columns[name] += part[name]
    return columns
