"""Jobs: one pull, and the enrichments that it serves."""

from graphdb_ext.jobs.file import load_job
from graphdb_ext.jobs.forecast import dry_run
from graphdb_ext.jobs.job import Job
from graphdb_ext.jobs.run import run_job

__all__ = ["Job", "dry_run", "load_job", "run_job"]
