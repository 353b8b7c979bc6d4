"""Carries an error from a block's thread to the program that runs the flowgraph.

GNU Radio has no way to do this: an exception in `work` hangs `run()`, and a block that stops
looks like the end of the file. So `top_block.wait` is wrapped to raise what one of our blocks
in that flowgraph raised, and a program that never waits still exits with status 1.
"""

import atexit
import functools
import os
import sys
import threading
from typing import Any

from gnuradio import gr

_lock = threading.Lock()
_unreported: dict[Any, Exception] = {}
_plain_wait = gr.top_block.wait


def record(block: Any, error: Exception) -> None:
    with _lock:
        _unreported.setdefault(block, error)


def pending() -> set[Any]:
    """The blocks whose errors have not been raised yet, in any flowgraph."""
    with _lock:
        return set(_unreported)


@functools.wraps(_plain_wait)
def _wait(self: Any) -> None:
    _plain_wait(self)
    # PyQt aborts on an exception in a slot, which is where GRC's programs wait.
    if not _unreported or hasattr(self, "closeEvent"):
        return
    ends = self._impl.edge_list().replace("->", "\n").splitlines()
    aliases = {end.rpartition(":")[0] for end in ends}
    with _lock:
        errors = [_unreported.pop(block) for block in list(_unreported) if block.alias() in aliases]
    if errors:
        raise errors[0]


@atexit.register
def _exit_with_failure() -> None:
    if _unreported:
        for block, error in _unreported.items():
            print(f"{block.alias()}: {error}", file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(1)


gr.top_block.wait = _wait
