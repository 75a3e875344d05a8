"""Running independent cases on many cores, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property, lru_cache, partial
from importlib import import_module
from itertools import islice
from typing import Any, Generic, Self, TypeVar

from twin.errors import InputError, LabError

Case = TypeVar("Case")
T = TypeVar("T")
_ATTEMPTS = 4
_WORKER_WAIT_S = 30
_KEEPS_DYING = "workers keep dying on the same case. They may be short of memory: use fewer."


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


@lru_cache(maxsize=1)
def _unpickled(data: bytes) -> Any:
    return pickle.loads(data)


class Kept(Generic[Case, T]):
    """A function that each worker unpickles once, so that what it caches serves later cases."""

    def __init__(self, function: Callable[[Case], T]) -> None:
        self._function = function

    def __call__(self, case: Case) -> T:
        return self._function(case)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self._function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)


class _Processes:
    def __init__(self, count: int) -> None:
        self.width = count
        self._pool: ProcessPoolExecutor | None = None

    def submit(self, job: Callable[[], T]) -> tuple[ProcessPoolExecutor, Future[T]]:
        if self._pool is None:
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(self.width, context, _serve_parent)
        try:
            return self._pool, self._pool.submit(job)
        except BrokenProcessPool:
            self.close()
            return self.submit(job)

    def result(self, job: Callable[[], T], ticket: tuple[ProcessPoolExecutor, Future[T]]) -> T:
        for attempts_left in reversed(range(_ATTEMPTS)):
            pool, future = ticket
            try:
                return future.result()
            except BrokenProcessPool:
                if pool is self._pool:
                    self.close()
                if attempts_left:
                    ticket = self.submit(job)
        raise LabError(_KEEPS_DYING)

    def cancel(self, ticket: tuple[ProcessPoolExecutor, Future[T]]) -> None:
        ticket[1].cancel()

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            # Before Python 3.14 there is no public way to stop a case that has begun.
            for process in list((pool._processes or {}).values()):
                process.kill()
            if sys.version_info < (3, 11, 5):
                # There, as on Debian 12, a case half sent to a dead worker blocks the shutdown.
                pool._call_queue._reader.close()  # type: ignore[attr-defined,union-attr,unused-ignore]
            pool.shutdown(cancel_futures=True)


class _Cluster:
    """Dask's scheduler itself gives a dead worker's cases to the others."""

    def __init__(self, address: str) -> None:
        try:
            self._dask: Any = import_module("distributed")
        except ImportError:
            fix = "Install it with: pip install 'roce-twin[dask]'"
            raise InputError("--scheduler", "Dask is not installed", fix) from None
        self._address = address
        try:
            self._client = self._dask.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            fix = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            raise InputError("--scheduler", f"{address}: {error}", fix) from None

    @property
    def width(self) -> int:
        return max(2, int(sum(self._client.nthreads().values())))

    def submit(self, job: Callable[[], T]) -> Any:
        return self._client.submit(job, pure=False)

    def result(self, job: Callable[[], T], ticket: Any) -> Any:
        try:
            while not ticket.done():
                try:
                    ticket.exception(timeout=1)
                except TimeoutError:
                    self._client.wait_for_workers(1, timeout=_WORKER_WAIT_S)
            return ticket.result()
        except self._dask.KilledWorker:
            raise LabError(_KEEPS_DYING) from None
        except (self._dask.client.FutureCancelledError, OSError) as error:
            if ticket.status == "error":
                raise
            raise LabError(
                f"the scheduler at {self._address} is gone, or has no workers: {error}"
            ) from None

    def cancel(self, ticket: Any) -> None:
        ticket.release()

    def close(self) -> None:
        self._client.close()


class Workers:
    """`count` local processes (by default one a core), or the Dask cluster at `scheduler`.

    With a count of 1, cases run in this process.
    """

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if count is not None and count < 1:
            raise InputError("--workers", f"{count} is out of range", "Give 1 or more.")
        if count and scheduler:
            fix = "Leave it out: the cluster's own workers are used."
            raise InputError("--workers", "it cannot be combined with --scheduler", fix)
        count = count or _cores()
        self._runner: _Cluster | _Processes | None = None
        if scheduler:
            self._runner = _Cluster(scheduler)
        elif count > 1:
            self._runner = _Processes(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._runner:
            self._runner.close()

    def stop(self) -> None:
        """Abandon the cases that local processes have in hand, to free their cores."""
        if isinstance(self._runner, _Processes):
            self._runner.close()

    def map(self, function: Callable[[Case], T], cases: Iterable[Case]) -> Iterator[T]:
        """`function` of each case, in order. Cases are drawn only a little ahead of the results.

        The function, the cases and the results must pickle. A case whose worker dies runs again.
        """
        runner = self._runner
        if runner is None:
            yield from map(function, cases)
            return
        jobs, ahead = (partial(function, case) for case in cases), 4 * runner.width
        waiting: deque[tuple[Callable[[], T], Any]] = deque()
        try:
            while True:
                waiting += ((j, runner.submit(j)) for j in islice(jobs, ahead - len(waiting)))
                if not waiting:
                    return
                yield runner.result(*waiting.popleft())
        finally:
            for _, ticket in waiting:
                runner.cancel(ticket)
