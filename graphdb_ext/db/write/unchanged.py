"""Seeing that a run would change nothing, without computing it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from graphdb_ext.db.batches import in_batches, projected, seek
from graphdb_ext.db.catalogue import Entry
from graphdb_ext.db.connection import Connection
from graphdb_ext.db.failures import RefusedError
from graphdb_ext.db.ids import store_order, unpack_ids
from graphdb_ext.db.markers import is_marked
from graphdb_ext.db.names import LINK_PROPERTY, marker, quote
from graphdb_ext.db.queries.stored import labelled_count
from graphdb_ext.db.scopes import any_of, unindexed
from graphdb_ext.db.write import checksum
from graphdb_ext.db.write.applying import USUAL_COUNTS
from graphdb_ext.db.write.cells import MALFORMED, Cells
from graphdb_ext.db.write.claim import APPEND_RUNS, Claim
from graphdb_ext.db.write.holdings import Holdings
from graphdb_ext.db.write.indexes import Index, plan_indexes
from graphdb_ext.model.origin import Origin
from graphdb_ext.model.summary import Summary

_BATCH = 10_000
_KINDS = "node", "relationship", "link"


def intact(connection: Connection, origin: Origin, entries: Sequence[Entry]) -> list[bool]:
    """Tell for each enrichment, last run on the same graph, whether it holds exactly what that run left."""
    if not entries:
        return []
    forms = [entry.decoded("checksum_fields") for entry in entries]
    query, numbers = _summing(entries, forms), store_order(origin.node_ids)
    order, names = np.argsort(numbers), [entry.name for entry in entries]

    def read(part: slice) -> list[list[float]]:
        """Return for each enrichment its checksum, and its numbers of nodes, relationships and links."""
        rows = order[part]
        ids = unpack_ids(origin.node_ids[rows])
        (found,) = connection.read(query, gdx_ids=ids, numbers=numbers[rows].tolist(), names=names)
        totals = []
        for at, fields in enumerate(forms):
            total = sum(found[f"{kind}_sum{at}"] for kind in _KINDS)
            for position, form in enumerate(fields["nodes"].values()):
                if form == "text":
                    texts = Cells.read(found[f"text{at}_{position}"], str, lists=True)
                    total += checksum.terms(
                        texts, position, numbers[rows][found[f"holders{at}_{position}"]]
                    ).sum()
                    total += np.count_nonzero(texts.lengths == MALFORMED)
            totals.append([total, *(found[f"{kind}_count{at}"] for kind in _KINDS)])
        return totals

    with suppress(RefusedError):  # as when a number has become text
        sums = np.sum(in_batches(len(order), _BATCH, read), axis=0)
        return [
            abs(total - entry.values["checksum"]) < checksum.ROUNDING
            and counts == [entry.values[f"{kind}_count"] for kind in _KINDS]
            and _has_no_copies(connection, origin, entry)
            for entry, (total, *counts) in zip(entries, sums.tolist(), strict=True)
        ]
    return [False] * len(entries)


def _summing(entries: Sequence[Entry], forms: Sequence[Mapping[str, Mapping[str, str]]]) -> str:
    """Return the query for the sums and counts of the nodes `$gdx_ids`, and of what leaves them."""
    on_nodes, on_relationships, on_links = list[str](), list[str](), list[str]()

    def add(columns: list[str], kind: str, at: int, ours: str, value: str) -> None:
        columns.append(f"sum(CASE WHEN {ours} THEN {value} END) AS {kind}_sum{at}")
        columns.append(f"count(CASE WHEN {ours} THEN 1 END) AS {kind}_count{at}")

    link_number = "(2 * number + toInteger(split(elementId(target), ':')[-1]))"  # as `link_numbers` has it
    for at, (entry, fields) in enumerate(zip(entries, forms, strict=True)):
        mark = quote(marker(entry.name))
        original = f"held.{mark} ENDS WITH ending"
        add(on_nodes, "node", at, original, checksum.expression(fields["nodes"], "held", "number"))
        for position, (name, form) in enumerate(fields["nodes"].items()):
            if form == "text":
                on_nodes.append(f"collect([] + held.{quote(name)}) AS text{at}_{position}")
                holds = f"held.{quote(name)} IS NOT NULL"
                on_nodes.append(f"collect(CASE WHEN {holds} THEN gdx_i END) AS holders{at}_{position}")
        value = checksum.expression(fields["relationships"], "held", f"held.{mark}")
        add(on_relationships, "relationship", at, is_marked(entry.name, "held"), value)
        value = checksum.expression(fields.get("links", {}), "held", link_number)
        add(on_links, "link", at, f"held.{LINK_PROPERTY} = $names[{at}]", value)

    def held(variable: str, kind: str) -> str:
        marks = [LINK_PROPERTY] if kind == "links" else [marker(entry.name) for entry in entries]
        return f"{projected(variable, marks + [name for one in forms for name in one.get(kind, ())])} AS held"

    def leaving(kind: str, part: str, columns: list[str]) -> str:
        types = list(dict.fromkeys(name for entry in entries for name in entry.listed(part)))
        pattern = (
            f"(n)-[r{any_of(types)}]->(target)" if types else f"(n)-[r]->(target) WHERE {unindexed('false')}"
        )
        nodes = "nodes" if types else "nodes[..0]"
        return (
            f"CALL (nodes) {{ UNWIND {nodes} AS pair WITH pair[0] AS n, pair[1] AS number\n"
            f"MATCH {pattern} WITH number, target, {held('r', kind)} RETURN {', '.join(columns)} }}"
        )

    return (
        f"{seek('node', 'n')}WITH n, gdx_i, $numbers[gdx_i] AS number\n"
        f"WITH n, gdx_i, number, ' ' + toString(number) AS ending, {held('n', 'nodes')}\n"
        f"WITH collect([n, number]) AS nodes, {', '.join(on_nodes)}\n"
        f"{leaving('relationships', 'types', on_relationships)}\n"
        f"{leaving('links', 'link_types', on_links)}\n"
        f"RETURN {', '.join(one.rpartition(' ')[2] for one in on_nodes + on_relationships + on_links)}"
    )


def _has_no_copies(connection: Connection, origin: Origin, entry: Entry) -> bool:
    """Tell whether no node of its labels that was not pulled has its marker."""
    if labelled_count(connection, entry.labels) == len(origin.node_ids):
        return True
    return len(Holdings(connection, entry, entry.labels).nodes()[0]) == entry.values["node_count"]


def has_its_indexes(connection: Connection, entry: Entry, indexed: Sequence[str]) -> bool:
    """Tell whether a run would neither make nor drop an index. `indexed` are the fields that get one."""
    scope, enriched = entry.scope, entry.listed("enriched_labels")
    written = scope.only([at for at, label in enumerate(scope.labels) if label in enriched])
    plan = plan_indexes(connection, entry.name, written, indexed, entry.values["local"])
    return (
        not plan.missing
        and set(map(Index.name, plan.owned)) == set(entry.listed("indexes"))
        and list(plan.marker_indexed) == entry.listed("marker_indexed")
    )


def note_unchanged(claim: Claim, entry: Entry, settings: Mapping[str, object], seconds: float) -> Summary:
    """Record a run that had nothing to do, and return the summary of its write."""
    counts = {f"{kind}s_unchanged": entry.values[f"{kind}_count"] for kind in _KINDS}
    counts = {name: count for name, count in counts.items() if count}
    claim.update(
        f"SET c.checked_at = datetime(), {APPEND_RUNS}", runs=[claim.run_record("unchanged", **counts)]
    )
    return Summary(
        "write",
        dict.fromkeys(USUAL_COUNTS, 0) | counts,
        {"name": claim.name, **settings},
        {"check the stored values": seconds},
        error=entry.decoded("summary")["error"] if "write_tolerance" in entry.values else {},
        notes=("The graph, the settings and the stored values are unchanged, so nothing was computed.",),
    )
