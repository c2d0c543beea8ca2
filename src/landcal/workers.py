"""Where independent jobs run: on local threads, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, partial
from threading import Event
from typing import Any, Generic, TypeVar, cast

from landcal.errors import InputError
from landcal.machine import cores
from landcal.progress import Monitor, monitor, stop_if_cancelled, task

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Workers:
    threads: int
    client: Any = None


_CORES = cores()
_DEFAULT = _Workers(min(_CORES, int(os.environ.get("NUMBA_NUM_THREADS", _CORES))))
_workers: ContextVar[_Workers] = ContextVar("workers", default=_DEFAULT)


@contextmanager
def parallel(*, threads: int | None = None, client: Any = None) -> Iterator[None]:
    """Choose where the work inside the context runs. Results never depend on the choice.

    Args:
        threads: Local threads. By default every core allowed, or `NUMBA_NUM_THREADS` if that is lower.
        client: A `distributed.Client`, or the address of a scheduler.
    """
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}; give 1 or more.")
    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(_connect(client))
        stack.callback(_workers.reset, _workers.set(_Workers(threads or _DEFAULT.threads, client)))
        yield


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Use no more local threads than these."""
    token = _workers.set(replace(_workers.get(), threads=min(threads, thread_count())))
    try:
        yield
    finally:
        _workers.reset(token)


def _connect(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address, set_as_default=False)
    except ImportError:
        raise InputError("A scheduler needs Dask: install landcal with its [cluster] extra.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def thread_count() -> int:
    """The threads that the caller may use; 1 inside a job."""
    return _workers.get().threads


@cache
def _pool(threads: int, jobs: str = "long") -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=f"landcal-{jobs}")


def _after_fork() -> None:
    """A forked process lacks the threads behind the pools and the client, and would wait for ever."""
    _pool.cache_clear()
    _workers.set(_Workers(thread_count()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _alone(work: Callable[..., Result], *arguments: Any) -> Result:
    with parallel(threads=1):
        return work(*arguments)


def _unless_cancelled(work: Callable[[Job], Result], job: Job) -> Result:
    stop_if_cancelled()
    return work(job)


def _on_thread(callers: Monitor, work: Callable[[Job], Result], job: Job) -> Result:
    monitor.set(callers)  # a pool's thread does not inherit it
    return _alone(partial(_unless_cancelled, work), job)


def on_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Results in the jobs' order, from local threads; for work on memory that must stay shared."""
    jobs = list(jobs)
    if thread_count() == 1 or len(jobs) < 2:
        return map(partial(_unless_cancelled, work), jobs)
    return _pool(thread_count()).map(partial(_on_thread, replace(monitor.get(), in_job=True), work), jobs)


def together(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Like `on_threads`, for short jobs.

    The caller works too, and takes every job that no other thread has begun. So it never waits for a thread
    to wake or to come free, and it may hold a lock that other threads are waiting for.
    """
    jobs = list(jobs)
    if thread_count() == 1 or len(jobs) < 2:
        return list(map(work, jobs))
    waiting, done = deque(enumerate(jobs)), dict[int, Result]()

    def take_jobs() -> None:
        try:
            while job := _next_of(waiting):
                done[job[0]] = work(job[1])
        finally:
            waiting.clear()

    others = [_pool(_CORES, "short").submit(_alone, take_jobs) for _ in jobs[1 : thread_count()]]
    try:
        _alone(take_jobs)
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return [done[index] for index in range(len(jobs))]


def _next_of(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@contextmanager
def meanwhile(
    work: Callable[[], Result], description: str, *, in_turn: bool = False
) -> Iterator[Callable[[], Result]]:
    """Do one long job beside the work inside the context, which gets a function that waits for the result.

    With one thread, or `in_turn` as in `Team.map`, the job is done first. It must pickle.
    """
    client, callers = _workers.get().client, monitor.get()
    if not client and (in_turn or thread_count() == 1):
        done = work()
        yield lambda: done
        return
    stop = _Stop(callers.cancel)
    if client:
        future = client.submit(_remotely, _call, None, _Parcel(work), pure=False)
    else:
        job = partial(_call, None)
        future = _pool(thread_count()).submit(_on_thread, Monitor(callers.callback, stop, True), job, work)

    def result() -> Result:
        with task(description):
            return cast(Result, future.result())

    try:
        yield result
    finally:
        stop.set()
        future.cancel()


def _call(_: None, work: Callable[[], Result]) -> Result:
    return work()


class _Stop(Event):
    """Cancels one job, as the caller's event does too."""

    def __init__(self, callers: Event | None) -> None:
        super().__init__()
        self._callers = callers

    def is_set(self) -> bool:
        return super().is_set() or bool(self._callers and self._callers.is_set())


class Team(Generic[Shared]):
    """Runs batches of jobs that all read one input, which a cluster receives once."""

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._client = _workers.get().client
        if self._client:
            # A task, unlike scattered data, is rebuilt by the scheduler when its worker dies.
            self._remote = self._client.submit(_Parcel(shared), pure=False)

    def map(
        self, work: Callable[[Shared, Job], Result], jobs: Iterable[Job], *, in_turn: bool = False
    ) -> Iterator[Result]:
        """`work(shared, job)` for each job, in order. `work` is a module-level function.

        Local jobs that go `in_turn` run one after another, and each may use all threads.
        """
        if not self._client and in_turn:
            return map(partial(_unless_cancelled, partial(work, self.shared)), jobs)
        if not self._client:
            return on_threads(partial(work, self.shared), jobs)
        futures = [self._client.submit(_remotely, work, self._remote, _Parcel(j), pure=False) for j in jobs]
        return (_unless_cancelled(lambda future: future.result(), future) for future in futures)


class _Parcel:
    """Keeps Dask from searching a dataclass or tuple for tasks and rebuilding it."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __call__(self) -> Any:
        return self.content


def _remotely(work: Callable[[Any, Any], Result], shared: Any, job: _Parcel) -> Result:
    return _alone(work, shared, job())
