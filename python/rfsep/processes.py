"""Runs Python-heavy functions in helper processes, where threads would queue for the GIL.

Each caller waits for its own result, so the scheduler's threads remain the only scheduler.
Unlike `multiprocessing`, this never imports the user's script a second time.
"""

import logging
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar

from rfsep.threads import Workers, core_count, serial_blas

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_HELPERS = 8
PATIENCE = 8  # calls that must share the GIL before a helper is started, at about their cost
IDLE_S = 30  # after which a helper exits
THREAD_COUNTS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from rfsep.processes import serve; serve()"

_waited = threading.local()


def work_time() -> float:
    """This thread's CPU time, with what helpers have spent for it."""
    return time.thread_time() + getattr(_waited, "seconds", 0.0)


def serve() -> None:
    """A helper's life. It ends with its parent, whose pipe then closes."""
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError), serial_blas():
        while select.select([requests], [], [], IDLE_S)[0]:
            function, arguments = pickle.load(requests)
            began = time.process_time()
            result = function(*arguments)
            pickle.dump((result, time.process_time() - began), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


def _load(module: str) -> None:
    import_module(module)


class _Helper:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a call that fails is repeated here, where it can raise
            env=os.environ | dict.fromkeys(THREAD_COUNTS, "1"),
            pipesize=1 << 20,  # a whole window
            start_new_session=True,  # Ctrl-C is for the parent
        )

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL))
        requests.flush()
        result: Result
        result, seconds = pickle.load(replies)
        _waited.seconds = getattr(_waited, "seconds", 0.0) + seconds
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class Helpers:
    """They start only once threads are seen to wait for each other, and never delay a call."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self._starter = threading.Lock(), Workers(1, "rfsep-helpers")
        self._idle: list[_Helper] = []
        self._here = self._crowded = self.count = 0

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function` must be pure, so that it makes no difference where it runs."""
        with self._lock:
            helper = self._idle.pop() if self._here and self._idle else None
        if helper:
            try:
                result = helper.call(function, *arguments)
            except Exception as error:
                self._dismiss(helper, error)
            else:
                self._idle.append(helper)
                return result
        self._enter(function.__module__)
        try:
            return function(*arguments)
        finally:
            with self._lock:
                self._here -= 1

    def _enter(self, module: str) -> None:
        with self._lock:
            self._crowded += self._here > 0
            self._here += 1
            has_room = self.count < min(core_count() - 1, MOST_HELPERS)
            if is_due := has_room and self._crowded >= PATIENCE:
                self._crowded, self.count = 0, self.count + 1
        if is_due:
            self._starter.submit(self._start, module)

    def _start(self, module: str) -> None:
        """One that cannot start keeps its place in the count, so that it is not tried for ever."""
        helper = _Helper()
        helper.call(_load, module)
        self._idle.append(helper)

    def _dismiss(self, helper: _Helper, error: Exception) -> None:
        log.debug("A helper process has gone: %r", error)
        helper.close()
        with self._lock:
            self.count, self._crowded = self.count - 1, -8 * PATIENCE  # the next may fail too


helpers = Helpers()
