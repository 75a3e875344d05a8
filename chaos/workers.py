"""Running independent cases on many cores, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from importlib import import_module
from itertools import islice
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Generic, Self, TypeVar

from twin.errors import InputError, LabError

Case = TypeVar("Case")
T = TypeVar("T")
_ATTEMPTS = 4
_WORKER_WAIT_S = 30
_KEEPS_DYING = "workers keep dying on the same case. They may be short of memory: use fewer."


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(pipe: Connection) -> None:
    """Run a parent's jobs. Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    with suppress(EOFError, OSError):
        while job := pipe.recv_bytes():
            try:
                answer = pickle.dumps((pickle.loads(job)(), None))
            except BaseException as error:
                answer = pickle.dumps((error, traceback.format_exc()))
            pipe.send_bytes(answer)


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
    """Each worker has a pipe of its own and a thread that waits on it.

    `ProcessPoolExecutor`'s workers share queues, so it can wait forever after one is killed. Here
    a worker's death closes its pipe, even in the middle of a message.
    """

    def __init__(self, count: int) -> None:
        self.width = count
        self._threads = ThreadPoolExecutor(count)
        self._workers: dict[threading.Thread, tuple[BaseProcess, Connection]] = {}
        self._closing = False
        self._lock = threading.Lock()

    def _pipe(self, renew: bool) -> Connection:
        """The pipe to the calling thread's worker."""
        thread = threading.current_thread()
        with self._lock:
            if self._closing:
                raise CancelledError
            if renew:
                self._end(thread)
            if thread not in self._workers:
                context = multiprocessing.get_context("spawn")
                ours, theirs = context.Pipe()
                with theirs:
                    process = context.Process(target=_serve, args=(theirs,), daemon=True)
                    process.start()
                self._workers[thread] = process, ours
            return self._workers[thread][1]

    def _end(self, thread: threading.Thread) -> None:
        process, pipe = self._workers.pop(thread)
        process.kill()
        process.join()
        pipe.close()

    def _run(self, job: bytes) -> bytes:
        for attempt in range(_ATTEMPTS):
            pipe = self._pipe(renew=attempt > 0)
            with suppress(EOFError, OSError):
                pipe.send_bytes(job)
                return pipe.recv_bytes()
        raise LabError(_KEEPS_DYING)

    def submit(self, job: Callable[[], T]) -> Future[bytes]:
        # Pickled here, since the caller may go on to fill a cache in the job's fabric.
        return self._threads.submit(self._run, pickle.dumps(job))

    def result(self, ticket: Future[bytes]) -> Any:
        value, trace = pickle.loads(ticket.result())
        if trace:
            raise value from RuntimeError(f"in a worker:\n{trace}")
        return value

    def cancel(self, ticket: Future[bytes]) -> None:
        ticket.cancel()

    def close(self) -> None:
        with self._lock:
            self._closing = True
            for process, _ in self._workers.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for thread in list(self._workers):
            self._end(thread)
        self._threads, self._closing = ThreadPoolExecutor(self.width), False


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

    def result(self, ticket: Any) -> Any:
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
        waiting: deque[Any] = deque()
        try:
            while True:
                waiting += map(runner.submit, islice(jobs, ahead - len(waiting)))
                if not waiting:
                    return
                yield runner.result(waiting.popleft())
        finally:
            for ticket in waiting:
                runner.cancel(ticket)
