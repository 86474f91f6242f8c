"""`python -m graphdb_ext` is the command `graphdb-ext`."""

from graphdb_ext.cli import main

main()
