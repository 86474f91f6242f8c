"""Run as a script: cleans up after a sandbox whose owner has gone, however it ended.

The owner writes the id of each server that it starts to this process's input, which the system closes when
the owner ends. The one optional argument is a folder to remove.
"""

import shutil
import sys
from contextlib import suppress

import psutil

PATIENCE_SECONDS = 60


def end(server: psutil.Process, keep_data: bool) -> None:
    """End a server, even a frozen one. With `keep_data` it gets time to close its files first."""
    with suppress(psutil.NoSuchProcess):
        if keep_data:
            server.terminate()
            server.resume()
            with suppress(psutil.TimeoutExpired):
                server.wait(PATIENCE_SECONDS)
        server.kill()
        with suppress(psutil.TimeoutExpired):  # an orphan that nobody reaps never seems to end
            server.wait(2)


def main(throwaway: str | None = None) -> None:
    server = None
    for line in sys.stdin:
        with suppress(psutil.NoSuchProcess):
            server = psutil.Process(int(line))  # remembers the start time, so a reused id is safe
    if server:
        end(server, keep_data=throwaway is None)
    if throwaway:
        shutil.rmtree(throwaway, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
