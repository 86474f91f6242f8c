"""Storing an enrichment, and removing it."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from graphdb_ext.db import edits, holdings
from graphdb_ext.db.applying import BATCH_SIZE, OtherWriters, apply_edits
from graphdb_ext.db.batches import pack_ids, streamed, unpack_ids
from graphdb_ext.db.catalogue import FORMAT, Entry
from graphdb_ext.db.claim import APPEND_RUNS, Claim
from graphdb_ext.db.connection import Transaction
from graphdb_ext.db.indexes import Index, await_index, create_index, drop_indexes, indexes_to_own
from graphdb_ext.db.names import LINK_PROPERTY, marker, property_name, quote
from graphdb_ext.db.plan import WriteOptions, plan_write, writable_origin
from graphdb_ext.db.scopes import any_of
from graphdb_ext.errors import ConflictError
from graphdb_ext.origin import Scope
from graphdb_ext.progress import stage
from graphdb_ext.results import Enrichment
from graphdb_ext.summary import Summary, plain


def write(claim: Claim, enrichment: Enrichment, options: WriteOptions) -> Summary:
    """Make the claimed enrichment hold exactly `enrichment`."""
    connection, entry, timings = claim.connection, claim.entry(), dict[str, float]()
    origin, others = writable_origin(enrichment.graph), OtherWriters(connection)
    stored_method = entry.values.get("method", enrichment.method)
    if stored_method != enrichment.method and not options.force:
        raise ConflictError(
            f"{claim.name!r} holds a result of {stored_method}, not of {enrichment.method}, "
            "so nothing was changed. "
            "Choose another name, clean this one first, or write with `force`."
        )
    with stage("compare with the database", timings=timings):
        plan = plan_write(connection, entry, enrichment, options)
        wanted = wanted_indexes(claim.name, origin.scope, enrichment.indexed, enrichment.local)
        indexes = indexes_to_own(connection, wanted if options.indexes else [])
    owned = plan.owned | {"types": list(origin.scope.types), "indexes": [index.name() for index in indexes]}
    if enrichment.local:
        owned["member_ids"] = unpack_ids(origin.node_ids[enrichment.rows])

    # Own the old and the new before touching either, so that the run after a crash can find both.
    both: dict[str, Any] = {
        part: list(dict.fromkeys(entry.listed(part) + new)) for part, new in owned.items()
    }
    claim.update(
        "SET c += $both", both=both | {"local": enrichment.local and entry.values.get("local", True)}
    )
    new_indexes = [index for index, exists in indexes.items() if not exists]
    for index in new_indexes:
        create_index(connection, index)
    drop_indexes(connection, claim.name, set(both["indexes"]) - set(owned["indexes"]))

    def finish(tx: Transaction, tally: Counter[str]) -> None:
        if len(enrichment.rows) and tally["nodes_skipped"] == len(enrichment.rows):
            raise ConflictError(
                "None of the pulled nodes is in this database any more. Pull again, "
                "from the database to write to."
            )
        changed = sum(count for outcome, count in tally.items() if outcome.endswith(("_written", "_removed")))
        counts = {
            f"{entity}_count": tally[f"{entity}s_written"] + tally[f"{entity}s_unchanged"]
            for entity in ("node", "relationship")
        }
        claim.fence(
            tx,
            "WITH c, c.owner AS owner, c.lease_until AS lease, c.runs AS runs, "
            "CASE WHEN $changed = 0 AND c.state = 'ready' THEN c.written_at ELSE datetime() END AS written "
            "SET c = $entry, c.owner = owner, c.lease_until = lease, c.runs = runs, c.written_at = written, "
            f"c.checked_at = datetime() SET {APPEND_RUNS}",
            entry=_description(claim.name, enrichment) | owned | counts,
            changed=changed,
            runs=[claim.run_record("written" if changed else "unchanged", **+tally)],
        )

    tally = apply_edits(claim, others, plan.edits, options.batch_size, finish, timings)
    with stage("build indexes", timings=timings):
        for index in new_indexes:
            await_index(connection, index)
    return _summary("write", tally, {"name": claim.name, **asdict(options)}, timings)


def clean(claim: Claim) -> Summary:
    """Remove all that the claimed enrichment owns."""
    entry, others, timings = claim.entry(), OtherWriters(claim.connection), dict[str, float]()
    with stage("find the values", timings=timings):
        steps = _removals(claim, entry) if entry.listed("node_properties") else []
    tally = apply_edits(
        claim, others, steps, BATCH_SIZE, lambda tx, _: claim.fence(tx, "SET c.state = 'empty'"), timings
    )
    claim.remove_entry()
    return _summary("clean", tally, {"name": claim.name}, timings)


def wanted_indexes(name: str, scope: Scope, fields: tuple[str, ...], local: bool) -> list[Index]:
    """Return the indexes that the helper queries need for an enrichment. Building one scans its label."""
    return [
        Index(label, one)
        for label, key in zip(scope.labels, scope.key_properties, strict=True)
        for one in (key, *(property_name(name, field) for field in fields))
        if label and not local
    ]


def _removals(claim: Claim, entry: Entry) -> list[edits.Edit]:
    connection, name = claim.connection, claim.name
    nodes = holdings.marked_nodes(connection, entry)
    types = entry.listed("types") if entry.listed("relationship_properties") else []
    if entry.values.get("local"):
        relationships = holdings.marked_relationships(connection, name, types, nodes)
        links = pack_ids(holdings.made_links(connection, name, entry.listed("link_types"), nodes)["id"])
    else:
        # By type, not from the marked nodes: a reload may have replaced their properties, marker and all.
        def where(kinds: list[str], condition: str) -> Any:
            match = f"MATCH ()-[r{any_of(kinds)}]->() WHERE {condition}"
            return pack_ids(
                streamed(connection, match, {"id": "elementId(r)"}, {"name": name})["id"] if kinds else []
            )

        relationships = where(types, f"r.{quote(marker(name))} IS NOT NULL")
        links = where(entry.listed("link_types"), f"r.{LINK_PROPERTY} = $name")
    return [
        edits.delete_links(name, links),
        edits.clear(name, "relationship", relationships, entry.listed("relationship_properties")),
        edits.clear(name, "node", nodes, entry.listed("node_properties")),
    ]


def _description(name: str, enrichment: Enrichment) -> dict[str, Any]:
    """Return what the catalogue says of a finished enrichment."""
    graph, origin = enrichment.graph, writable_origin(enrichment.graph)
    scope = origin.scope
    positions, firsts = np.unique(origin.node_labels, return_index=True)
    integers = {
        at for at, row in zip(positions, firsts, strict=True) if not isinstance(origin.node_keys[row], str)
    }
    return plain(enrichment.facts) | {
        "name": name,
        "format": FORMAT,
        "method": enrichment.method,
        "state": "ready",
        "labels": list(scope.labels),
        "key_properties": list(scope.key_properties),
        "key_types": ["integer" if at in integers else "string" for at in range(len(scope.labels))],
        "qualified": scope.qualified,
        "local": enrichment.local,
        "members": graph.keys[enrichment.rows].tolist() if enrichment.local else None,
        "selection": json.dumps(plain(graph.summary.settings)),
        "settings": json.dumps(plain(enrichment.summary.settings)),
        "summary": json.dumps(enrichment.summary.to_dict()),
        "details": json.dumps(plain(enrichment.details)),
    }


def _summary(step: str, tally: Counter[str], settings: dict[str, Any], timings: dict[str, float]) -> Summary:
    skipped = {f"{title} deleted or changed since the pull": tally[f"{title}_skipped"] for title in _TITLES}
    usual = (
        ("nodes_written", "nodes_skipped", "relationships_written") if step == "write" else ("nodes_removed",)
    )
    counts = dict.fromkeys(usual, 0) | +tally
    return Summary(step, counts, settings, timings, left_out=dict(+Counter(skipped)))


_TITLES = ("nodes", "relationships", "links")
