"""Starting and stopping the service."""

import os
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import uvicorn

from graphdb_ext.database import Database
from graphdb_ext.errors import Error, InputError
from graphdb_ext.jobs import Job
from graphdb_ext.service import access, limits
from graphdb_ext.service.answers import LiveJob
from graphdb_ext.service.app import create_app

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_STOP_SECONDS = 3


class Service:
    """Answers live questions on `job` at `url`, within a `with` block. It only reads the database.

    The token is GDX_SERVICE_TOKEN in `environment`, or else in `access_file`, which is made if it is missing.
    `token_source` says which. Port 0 is any free one. Requests must call the service by a loopback name, by
    `host`, or by one of `allowed_hosts`.
    """

    def __init__(
        self,
        db: Database,
        job: Job,
        *,
        host: str = "127.0.0.1",
        port: int = 7475,
        access_file: str | Path = access.FILE_NAME,
        allowed_hosts: Sequence[str] = (),
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        for name in allowed_hosts:
            if "*" in name or "/" in name or (":" in name and not name.endswith("]")):
                raise InputError(f"{name!r} is not a host's name. Give one without a scheme, a port or a *.")
        self._live = LiveJob(db, job)
        self._socket = _listening(host, port)
        named = "127.0.0.1" if host == "0.0.0.0" else "[::1]" if host == "::" else host
        named = f"[{named}]" if named == host and ":" in host else named
        self.url = f"http://{named}:{self._socket.getsockname()[1]}"
        try:
            token, self.token_source = access.settle_token(
                Path(access_file).expanduser(), self.url, environment
            )
        except BaseException:
            self._socket.close()
            raise
        config = uvicorn.Config(
            create_app(self._live, token, [*_LOOPBACK, named, *allowed_hosts]),
            access_log=False,
            log_config=None,
            server_header=False,
            proxy_headers=False,
            http="h11",  # httptools, which uvicorn prefers if it is installed, takes headers of any size
            ws="none",
            limit_concurrency=limits.MOST_CONNECTIONS,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        self._server, self._stopped = uvicorn.Server(config), threading.Event()
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)

    def __enter__(self) -> Self:
        try:
            self._live.prepare()
            self._thread.start()
            threading.Thread(target=self._live.kept.follow, args=(self._stopped,), daemon=True).start()
            while not self._server.started:
                if not self._thread.is_alive():
                    raise Error("The service did not start. Its log says why.")
                time.sleep(0.01)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def wait(self) -> None:
        """Block until the service ends."""
        self._thread.join()

    def close(self) -> None:
        """Stop listening, and give the requests in flight a few seconds."""
        self._stopped.set()
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS + 1)
        self._socket.close()


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
