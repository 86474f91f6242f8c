"""The seam behind which independent tasks run: on this machine's cores, or on a cluster."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Protocol, TypeVar

from graphdb_ext.runtime.limits import cpu_quota
from graphdb_ext.runtime.memory import how_many_fit, under_this_bound

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Executor(Protocol):
    """Runs `function(shared, task)` for each task, and yields the outcomes in the tasks' order."""

    def __call__(
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Iterable[Task]
    ) -> Iterator[Outcome]: ...


def visible_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def core_count() -> int:
    """Return the number of cores that this process can keep busy, within any CPU quota."""
    return math.ceil(min(visible_cores(), cpu_quota()))


def on_threads(
    function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Iterable[Task], task_bytes: float = 0
) -> Iterator[Outcome]:
    """Run the tasks on this machine, one thread a core. They gain only if they release the GIL.

    If each task needs `task_bytes` of memory, only as many run at once as fit.
    """
    if _is_single(tasks):  # starting a thread would take longer than a small task
        yield from (function(shared, task) for task in tasks)
        return
    threads = how_many_fit(core_count(), task_bytes)
    run = under_this_bound(partial(function, shared))
    pool = ThreadPoolExecutor(threads)
    started: deque[Future[Outcome]] = deque()
    try:
        for task in tasks:
            started.append(pool.submit(run, task))
            # Large outcomes must not pile up ahead of their reader.
            if task_bytes and len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def using(executor: Executor) -> Iterator[None]:
    """Send the block's calls of `map_tasks` to `executor`."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)


def map_tasks(
    function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Iterable[Task], task_bytes: float = 0
) -> Iterator[Outcome]:
    """Run the tasks on the current executor, by default `on_threads`.

    They may run on other machines, and twice: all arguments must pickle, and `function` must be pure.
    Each array in `shared` is sent there once, so it must not change afterwards.
    """
    executor = _executor.get()
    if executor and not _is_single(tasks):  # one task gains nothing that would pay for sending `shared`
        return executor(function, shared, tasks)
    return on_threads(function, shared, tasks, task_bytes)


def _is_single(tasks: Iterable[object]) -> bool:
    return isinstance(tasks, Sized) and len(tasks) == 1
