"""A Dask cluster as the executor."""

import logging
import pkgutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from typing import Any

from graphdb_ext.errors import Error, InputError, UnreachableError
from graphdb_ext.runtime import parallel
from graphdb_ext.runtime.addresses import server_of
from graphdb_ext.runtime.shipping import Parcel, Shipper, unpack

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


@contextmanager
def on_dask(scheduler: str) -> Iterator[None]:
    """Within the block, run independent tasks on the workers of the scheduler at this address."""
    try:
        import distributed
    except ImportError:
        raise InputError("`scheduler` needs Dask. Install graphdb-ext with its extra `dask`.") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    shown = server_of(scheduler)
    if not shown:
        raise InputError(
            "`scheduler` is no address of Dask. Write it like tcp://host:8786, with no password."
        )
    # A client that fails to connect must be closed too. Left to the garbage collector, that can deadlock.
    client, connected = distributed.Client.__new__(distributed.Client), False
    # Dask's error quotes the whole address, so ours is raised outside it and keeps no link to it.
    with suppress(OSError, ValueError):
        client.__init__(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        connected = True
    if not connected:
        client.close()
        raise UnreachableError(f"The Dask scheduler at {shown} does not answer. Check `scheduler`.")

    def require_package() -> None:
        # By name, because a function of ours could not even be unpickled where the package is missing.
        for who, run in ("its scheduler", client.run_on_scheduler), ("a worker", client.run):
            try:
                with suppress(OSError):  # a worker that has just died is the scheduler's to replace
                    run(pkgutil.resolve_name, f"{__name__}:_Shared.__name__")
            except (ImportError, AttributeError):
                raise InputError(
                    f"The Dask cluster at {shown} lacks this release of graphdb-ext on {who}. "
                    "Install it on the scheduler and on every worker."
                ) from None

    def send(value: Any) -> Any:
        # As a task and not scattered, so that the scheduler can replace a lost worker's copy.
        return client.submit(_Opaque(value), pure=False)

    shipper = Shipper(send)

    def execute(function: Callable[[Any, Any], Any], shared: Any, tasks: Iterable[Any]) -> Iterator[Any]:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            require_package()  # again, for workers that joined since
            packed, parcels = shipper.pack(shared)
            held = send(_Shared(packed))
            submit = partial(client.submit, _run, function, held, parcels, allow_other_workers=True)
            # Left to itself, Dask keeps most tasks on the worker that got the arrays first.
            turns = cycle([worker for worker, threads in client.nthreads().items() for _ in range(threads)])
            futures = [submit(_Opaque(task), workers=list(islice(turns, 1)), pure=False) for task in tasks]
            futures.reverse()
            while futures:
                yield futures.pop().result()
        except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
            raise Error(
                f"The Dask cluster at {shown} could not do the work ({type(error).__name__}). "
                "Check that it has workers, with this release of graphdb-ext and enough memory."
            ) from None

    with client, parallel.using(execute), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        require_package()
        yield


class _Opaque:
    """Keeps Dask from looking into a value, or taking a tuple in it for a task."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


class _Shared:
    """Is unpacked once on each worker. It travels packed, or its arrays would be copied again."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._values = packed, list[Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, (self._packed,)

    def value(self, parcels: list[Parcel]) -> Any:
        if not self._values:
            self._values.append(unpack(self._packed, parcels))
        return self._values[0]


def _run(function: Callable[[Any, Any], Any], shared: _Shared, parcels: list[Parcel], task: _Opaque) -> Any:
    return function(shared.value(parcels), task())
