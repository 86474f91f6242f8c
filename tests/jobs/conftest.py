import json
from dataclasses import dataclass

import pytest

from graphdb_ext import cli


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert (self.code, self.err) == (0, "")
        return json.loads(self.out)


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Run `graphdb-ext` in an empty folder. A failure must be one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        outcome = Outcome(cli.run([str(argument) for argument in arguments]), *capfd.readouterr())
        assert len(outcome.err.splitlines()) == (outcome.code != 0), outcome.err
        return outcome

    return run


@pytest.fixture
def environment(server, cypher, monkeypatch):
    """Name the emptied test server in the environment."""
    for name, value in zip(("URI", "USERNAME", "PASSWORD"), (server.uri, *server.auth), strict=True):
        monkeypatch.setenv(f"NEO4J_{name}", value)


@pytest.fixture
def job(tmp_path):
    """Save a job file and return its path."""

    def save(text, encoding="utf-8"):
        path = tmp_path / "job.toml"
        path.write_bytes(text.encode(encoding))
        return path

    return save
