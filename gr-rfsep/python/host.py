"""The blocks' dealings with the program that runs them: their errors, and its exit.

GNU Radio cannot carry an error out of a block: an exception in `work` hangs `run()`, and a block
that stops looks like the end of the file. Nor can a Python block outlive the interpreter. So
`top_block.start` and `wait` are wrapped. `wait` raises what one of our blocks in that flowgraph
raised, and a flowgraph that is still running when Python exits is stopped first.
"""

import atexit
import functools
import sys
import threading
import weakref
from typing import Any

from gnuradio import gr

from rfsep.errors import RfsepError

from .rfsep_python import fail_at_exit, take_failures

_lock = threading.RLock()
_unreported: dict[str, Exception] = {}  # by the block's alias
_running: set["_Run"] = set()
_plain_start, _plain_wait = gr.top_block.start, gr.top_block.wait
python_blocks: "weakref.WeakSet[Any]" = weakref.WeakSet()


class _Run:
    """A flowgraph, from `start` until `wait` returns."""

    def __init__(self, graph: Any) -> None:
        self._impl, self._seen, self.abandoned = graph._impl, set[str](), False
        self.finalizer = weakref.finalize(graph, self.abandon)
        self.finalizer.atexit = False  # `_at_exit` does it, before it looks at the errors

    def aliases(self) -> set[str]:
        """Of its blocks. GNU Radio forgets them when it stops."""
        ends = self._impl.edge_list().replace("->", "\n").splitlines()
        self._seen |= {end.rpartition(":")[0] for end in ends}
        return self._seen

    def abandon(self) -> None:
        """The program has let go of it."""
        if not self.aliases().isdisjoint(block.alias() for block in list(python_blocks)):
            self.abandoned = True
            gr.top_block_stop_unlocked(self._impl)
            gr.top_block_wait_unlocked(self._impl)
        self.end()

    def end(self) -> None:
        self.finalizer.detach()
        _running.discard(self)


def record(block: Any, error: Exception) -> None:
    with _lock:
        _unreported.setdefault(block.alias(), error)


def ended_badly(block: Any) -> bool:
    """Whether a block in its flowgraph has failed, or the program left that running."""
    with _lock:
        for run in list(_running):
            if block.alias() in run.aliases():
                return run.abandoned or not run.aliases().isdisjoint(_errors())
        return block.alias() in _errors()


def _errors() -> dict[str, Exception]:
    for alias, message in take_failures():  # those of the C++ blocks
        _unreported.setdefault(alias, RfsepError(message))
    return _unreported


@functools.wraps(_plain_start)
def _start(self: Any, *arguments: Any, **options: Any) -> None:
    if (run := vars(self).get("_rfsep_run")) not in _running:
        run = self._rfsep_run = _Run(self)
        _running.add(run)
    _plain_start(self, *arguments, **options)
    with _lock:
        run.aliases()


@functools.wraps(_plain_wait)
def _wait(self: Any) -> None:
    _plain_wait(self)
    if not (run := vars(self).get("_rfsep_run")):
        return
    with _lock:
        run.end()
        # PyQt aborts on an exception in a slot, which is where GRC's programs wait.
        if not _errors() or hasattr(self, "closeEvent"):
            return
        errors = [_unreported.pop(alias) for alias in list(_unreported) if alias in run.aliases()]
    if errors:
        raise errors[0]


@atexit.register
def _at_exit() -> None:
    for run in list(_running):
        run.abandon()
    for alias, error in _errors().items():
        print(f"{alias}: {error}", file=sys.stderr)
    if _unreported:
        fail_at_exit()


gr.top_block.start, gr.top_block.wait = _start, _wait
