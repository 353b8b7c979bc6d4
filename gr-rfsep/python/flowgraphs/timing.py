"""Rates through real flowgraphs, start-up and tail included."""

import tempfile
import time
from typing import Any

import numpy as np
from gnuradio import blocks, gr

from rfsep.arrays import Samples

from ..block import buffered
from .comparison import run_to_end


def timed(graph: Any, count: int) -> float:
    began = time.perf_counter()
    run_to_end(graph)
    return count / (time.perf_counter() - began)


def block_rate(block: Any, samples: Samples, count: int) -> float:
    """Samples a second from a file that loops in the page cache, through `block`."""
    with tempfile.NamedTemporaryFile() as file:
        np.asarray(samples).tofile(file.name)
        source = blocks.file_source(gr.sizeof_gr_complex, file.name, repeat=True)
        graph = gr.top_block()
        head = buffered(blocks.head(gr.sizeof_gr_complex, count))
        graph.connect(buffered(source), head, block, blocks.null_sink(gr.sizeof_gr_complex))
        return timed(graph, count)
