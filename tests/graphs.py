"""Running blocks in real flowgraphs. pytest's timeout covers every one."""

import numpy as np
import pmt
from gnuradio import blocks, gr

SUFFIX = {np.dtype(np.complex64): "c", np.dtype(np.float32): "f", np.dtype(np.uint8): "b"}
TYPE_OF_SIZE = {dtype.itemsize: dtype for dtype in SUFFIX}


def tag(offset, key, value=0):
    value = value if isinstance(value, pmt.pmt_base) else pmt.to_pmt(value)
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def source(graph, items, tags=()):
    # With tags, a vector source takes a huge buffer that would hide deadlocks.
    vector = getattr(blocks, f"vector_source_{SUFFIX[items.dtype]}")(items.tolist(), False, 1, tags)
    copy = blocks.copy(items.dtype.itemsize)
    graph.connect(vector, copy)
    return copy


class Tap:
    """What came out of one port."""

    def __init__(self, graph, block, port=0):
        self._type = TYPE_OF_SIZE[block.output_signature().sizeof_stream_item(port)]
        self._sink = getattr(blocks, f"vector_sink_{SUFFIX[self._type]}")()
        graph.connect((block, port), self._sink)

    @property
    def data(self):
        return np.array(self._sink.data(), self._type)

    def tags(self, key):
        found = [(t.offset, pmt.to_python(t.value)) for t in self._sink.tags() if str(t.key) == key]
        return sorted(found, key=lambda pair: pair[0])


def run_block(block, *inputs, tags=(), outputs=1, chunk=10_000_000, port=None):
    """A `Tap` for each output; with `port`, the messages from that port follow them."""
    graph = gr.top_block()
    for index, items in enumerate(inputs):
        graph.connect(source(graph, items, () if index else tags), (block, index))
    taps = [Tap(graph, block, index) for index in range(outputs)]
    if port:
        graph.msg_connect(block, port, store := blocks.message_debug(), "store")
    graph.run(chunk)
    if port:
        taps.append([pmt.to_python(store.get_message(i)) for i in range(store.num_messages())])
    return taps
