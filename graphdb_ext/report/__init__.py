"""What is stored, for people: one HTML page, or a NeoDash dashboard."""

from graphdb_ext.report.neodash import dashboard
from graphdb_ext.report.page import write_report

__all__ = ["dashboard", "write_report"]
