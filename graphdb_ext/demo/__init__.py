"""The demo: a generated payments network, enriched and then questioned in Cypher."""

from graphdb_ext.demo.network import payments
from graphdb_ext.demo.tour import enrich, findings, load

__all__ = ["enrich", "findings", "load", "payments"]
