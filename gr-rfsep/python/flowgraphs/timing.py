"""Rates through real flowgraphs, start-up and tail included."""

import time
from typing import Any

from gnuradio import blocks, gr

from rfsep.arrays import Samples

from ..block import Block
from .comparison import run_to_end


def timed(graph: Any, count: int) -> float:
    began = time.perf_counter()
    run_to_end(graph)
    return count / (time.perf_counter() - began)


def block_rate(block: Any, samples: Samples, count: int) -> float:
    """Samples a second through `block`, from a loop in memory that costs next to nothing."""
    graph = gr.top_block()
    graph.connect(_Loop(samples, count), block, blocks.null_sink(gr.sizeof_gr_complex))
    return timed(graph, count)


class _Loop(Block):
    def __init__(self, samples: Samples, count: int) -> None:
        super().__init__(None, ["samples"])
        self._samples, self._left = samples, count

    def _poll(self, idle: bool) -> None:
        self._emit("samples", self._samples[: self._left])
        self._left -= min(self._left, len(self._samples))
        self._ended = not self._left
