"""How work is shared among cores: whole windows in parallel, each on one thread."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


Result = TypeVar("Result")


class Workers:
    """A thread pool that still works while Python is exiting, when a flowgraph may be running."""

    def __init__(self, count: int, name: str = "rfsep") -> None:
        self._pool = ThreadPoolExecutor(count, name)

    def submit(self, job: Callable[..., Result], *arguments: Any) -> Future[Result]:
        try:
            return self._pool.submit(job, *arguments)
        except RuntimeError:  # the pool has been shut down, so the caller does the work
            return finished(job(*arguments))


def finished(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _controller() -> ThreadpoolController:
    # Freeing one large block raises glibc's thresholds for returning memory. Otherwise every
    # window's temporaries are unmapped and faulted in again, which can cost more than the work.
    np.empty(30 << 20, np.uint8)
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to its caller's thread. Its own threads spin, and halve everyone's speed.

    The setting is the whole process's, so it is restored when the last user leaves.
    """
    with _lock:
        limit = partial(_controller().limit, limits=1, user_api="blas")
        _limits.append(None if _limits else _on_passing_thread(limit))
    try:
        yield
    finally:
        with _lock:
            if first := _limits.pop():
                _on_passing_thread(first.restore_original_limits)


def _on_passing_thread(call: Callable[[], Any]) -> Any:
    # threadpoolctl ignores all but the first thread to set a limit, for as long as that lives.
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call).result()
    except RuntimeError:  # no thread can start while Python is exiting
        return call()


def calls_per_second(call: Callable[[], object], threads: int, seconds: float) -> float:
    """With that many threads calling at once, each after one call to warm up."""

    def work(_: int) -> float:
        call()
        began, count = time.perf_counter(), 0
        while not count or time.perf_counter() - began < seconds:
            call()
            count += 1
        return count / (time.perf_counter() - began)

    with serial_blas(), ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))
