"""Live answers on one job: clusters grown in the database, and distances from a result in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from graphdb_ext.database import Database
from graphdb_ext.db import catalogue
from graphdb_ext.db.ids import unpack_ids
from graphdb_ext.db.read import lookup
from graphdb_ext.db.read.neighborhood import with_live_neighborhood
from graphdb_ext.db.read.projection import Projection, project
from graphdb_ext.errors import InputError, suggestion
from graphdb_ext.jobs import Job
from graphdb_ext.jobs.job import Step
from graphdb_ext.methods.method import Method
from graphdb_ext.methods.registry import METHODS
from graphdb_ext.model.enrichment import Enrichment
from graphdb_ext.model.graph import Graph
from graphdb_ext.model.keys import spelled_integer
from graphdb_ext.model.origin import Scope
from graphdb_ext.numerics.arrays import IntArray
from graphdb_ext.service.kept import Kept, KeptResults
from graphdb_ext.service.messages import (
    Distances,
    DistancesQuestion,
    ElementId,
    Given,
    Grown,
    GrowQuestion,
    Naming,
    Node,
    Unknown,
)

# A step's options that say how far its own clusters reach, and which a question's size replaces.
_REACH = ("size", "volume", "mass")


class UnknownNodeError(InputError):
    """A question names a node that the service cannot find."""

    def __init__(self, message: str, asked: Sequence[Any] = (), scope: Scope | None = None) -> None:
        super().__init__(message)
        self.body = Unknown(detail=message, asked=list(asked), scopes=Naming.of(scope) if scope else [])


class LiveJob:
    """What can be asked about a job. It only reads, and is safe to share between threads."""

    def __init__(self, db: Database, job: Job) -> None:
        self.connection, self._job = db.connection, job
        self.steps = {step.name: step for step in job.steps if step.name}
        self.kept = KeptResults(db, job)
        # A graph made by a query or from points has no arcs that could be followed in the database.
        self.has_stored_arcs = not (job.selection.cypher or job.selection.points)
        methods = (listing.load() for listing in METHODS.values())
        self._grower: Method[Any] = next(method for method in methods if method.run_live)
        self._projected: tuple[object, Projection] | None = None

    def prepare(self) -> None:
        """Get the results, and load the kernels, so that the first question does not wait for either."""
        self.kept.refresh()
        ring = Graph.from_scipy(np.roll(np.eye(30), 1, axis=1))
        self._grower.run(ring, self._grower.options.of(seeds=[0], size=3))

    @property
    def projection(self) -> Projection:
        """The job's nodes and relationships. Its names are looked up again after each run."""
        runs, known = self.kept.runs, self._projected
        if known is None or known[0] != runs:
            projection = project(self.connection, self._job.selection)
            if self._job.selection.nodes is None and runs:
                # How keys are written then depends on the labels that a pull met.
                projection = replace(projection, scope=catalogue.entry(self.connection, min(runs)).scope)
            known = self._projected = runs, projection
        return known[1]

    def step(self, name: str) -> Step:
        if name not in self.steps:
            raise InputError(f"The served job has no step named {name!r:.80}. {suggestion(name, self.steps)}")
        return self.steps[name]

    @property
    def growing_names(self) -> list[str]:
        """The names that give different clusters, first those of steps that are clusters themselves."""
        own = [name for name, step in self.steps.items() if step.definition is self._grower]
        return own or [next(iter(self.steps))]

    def find(self, given: Sequence[Given]) -> list[Node]:
        """Return the selection's node for each of `given`, as the database has it now."""
        projection = self.projection
        ids = [one.id for one in given if isinstance(one, ElementId)]
        keys = [one for one in given if not isinstance(one, ElementId)]
        with_id = {row["id"]: row for row in lookup.by_ids(self.connection, projection, ids)}
        with_key = {str(row["key"]): row for row in lookup.by_keys(self.connection, projection, keys)}
        found = [
            with_id.get(one.id) if isinstance(one, ElementId) else with_key.get(str(one)) for one in given
        ]
        nodes = [Node(**row or {}) for row in found]
        if None in found:
            message = f"The job's graph has no node {_named(given[found.index(None)])}."
            raise UnknownNodeError(f"{message} {_key_forms(projection.scope)}", nodes, projection.scope)
        return nodes

    def cluster(self, question: GrowQuestion) -> tuple[Grown, Enrichment]:
        """Return what `Database.cluster` finds with the named step's options: as an answer, and in full."""
        step, method = self.step(question.name), self._grower
        seeds = self.find(question.seeds)
        given = dict(step.options.given) if step.definition is method else {}
        if question.size is not None:
            given = {option: given[option] for option in given if option not in _REACH} | {
                "size": question.size
            }
        options = method.options.of(**given | {"seeds": [seed.key for seed in seeds]})
        prepared = step.name if step.definition.makes_graph else step.source.prepared
        run = method.run_live
        assert run is not None
        found: Any = with_live_neighborhood(
            self.connection, self._job.selection, prepared, lambda live: run(live, options)
        )
        stored, members = found.enrichment(), found.nodes
        rows = _identities(stored.graph, stored.graph.rows(members.index))
        answer = Grown.model_validate(
            {
                "asked": seeds,
                "scopes": Naming.of(stored.graph.origin.scope),
                "rows": [row | {"score": score} for row, score in zip(rows, members["score"], strict=True)],
                "conductance": found.conductance,
                "loose": found.loose,
            }
        )
        return answer, stored

    def distances(self, question: DistancesQuestion) -> Distances:
        """Return what the named step's result says of `node` and each of `others`. It needs no database."""
        step, name = self.step(question.name), question.name
        if not step.definition.pair_values:
            raise InputError(
                f"{name!r} is a step of {step.method}, which has no distances. "
                + (suggestion(name, self.kept.steps) if self.kept.steps else "Add one that has to the job.")
            )
        kept, given = self.kept[name], [question.node, *question.others]
        graph, rows = kept.graph, _rows(kept, given)
        assert graph.origin is not None
        known = rows >= 0
        identities = iter(_identities(graph, rows[known]))
        nodes = [
            next(identities) if row >= 0 else {"id": getattr(one, "id", None)}
            for one, row in zip(given, rows.tolist(), strict=True)
        ]
        # A node that is newer than the run is no mistake among the others, but an unknown key is.
        for at in np.flatnonzero(~known).tolist():
            if at == 0 or not isinstance(given[at], ElementId):
                message = f"The last run of {name!r} had no node {_named(given[at])}. "
                fix = f"{_key_forms(graph.origin.scope)} For a new node, run the job again."
                raise UnknownNodeError(message + fix, nodes, graph.origin.scope)
        compared = [node for node in nodes[1:] if "key" in node]
        if compared:
            others = rows[known][1:]
            with kept.lock:
                found = step.definition.pair_values(kept.result, np.full(len(others), rows[0]), others)
            for quantity, values in found.items():
                for node, value in zip(compared, values.tolist(), strict=True):
                    node[quantity] = value
        return Distances.model_validate(
            {"asked": nodes[:1], "scopes": Naming.of(graph.origin.scope), "rows": nodes[1:]}
        )


def _rows(kept: Kept, given: Sequence[Given]) -> IntArray:
    """Return the row of each of `given` in a result's graph, or −1."""
    by_id = np.array([type(one) is ElementId for one in given])  # `isinstance` is slow on pydantic's classes
    rows = np.full(len(given), -1)
    rows[by_id] = kept.rows_of([one.id for one in given if type(one) is ElementId])
    keys = [one for one in given if isinstance(one, str | int)]
    if keys and kept.graph.keys.dtype.kind == "i":
        numbers = [spelled_integer(key) if isinstance(key, str) else key for key in keys]
        found = kept.graph.keys.get_indexer(np.array([number or 0 for number in numbers], np.int64))
        rows[~by_id] = np.where([number is not None for number in numbers], found, -1)
    elif keys:
        rows[~by_id] = kept.graph.keys.get_indexer(pd.Index(list(map(str, keys)), dtype=object))
    return rows


def _identities(graph: Graph, rows: IntArray) -> list[dict[str, Any]]:
    assert graph.origin is not None
    ids, keys = unpack_ids(graph.origin.node_ids[rows]), graph.keys.take(rows).tolist()
    captions = graph.caption_column(rows).get("caption", [None] * len(rows))
    return [
        {"id": element, "key": key, "caption": caption}
        for element, key, caption in zip(ids, keys, captions, strict=True)
    ]


def _named(given: Given) -> str:
    return (
        f"with the element id {given.id!r}" if isinstance(given, ElementId) else f"with the key {given!r:.80}"
    )


def _key_forms(scope: Scope) -> str:
    return 'Write a key as "Label:key".' if scope.qualified else "Check the key."
