"""The base of every Python block: output queues, the end of the stream, tags and errors."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np
import pmt
from gnuradio import gr
from numpy.typing import DTypeLike

from rfsep.arrays import Array
from rfsep.threads import Workers, serial_blas

from . import host
from .rfsep_python import input_ended, is_in_flowgraph

BUFFER = 1 << 19  # items; each call into Python costs the same, however few it handles
WORK_DONE, WORK_CALLED_PRODUCE = -1, -2

OUTPUT_TYPES = {"bits": np.uint8, "llr": np.float32}  # the others are complex


def buffered(block: Any) -> Any:
    """A stock block, with a buffer as large as ours set for themselves."""
    block.set_min_output_buffer(0, BUFFER)
    return block


class Block(gr.basic_block):  # type: ignore[misc]
    """A block with at most one input, whose outputs are named and may run at any rates.

    Subclasses take input in `_push`, and `_emit` arrays of any size from there, from `_poll` or
    from `_finish`. As in stock blocks, outputs may be left unconnected from the last one back.
    """

    # The scheduler does not own a Python block, and crashes if Python has let go of it.
    _connected: ClassVar[set["Block"]] = set()

    def __init__(
        self, in_type: DTypeLike | None, outputs: Sequence[str], lookahead: int = BUFFER
    ) -> None:
        inputs = [] if in_type is None else [in_type]
        types = [OUTPUT_TYPES.get(name, np.complex64) for name in outputs]
        signature = gr.py_io_signature(min(1, len(types)), len(types), types)
        super().__init__(type(self).__name__, inputs, signature)
        Block._connected -= {old for old in Block._connected if not is_in_flowgraph(old.gateway)}
        host.python_blocks.add(self)
        self._is_source = in_type is None
        self._ports = {name: port for port, name in enumerate(outputs)}
        self._queues: list[deque[Array]] = [deque() for _ in outputs]
        self._wired = 0
        self._used = self._ended = self._failed = False
        self._running = ExitStack()
        self.set_tag_propagation_policy(gr.TPP_DONT)
        for port in range(len(outputs)):
            self.set_min_output_buffer(port, BUFFER)
        if inputs and outputs:
            # Enlarges the buffer upstream, so that `input - block(input)` cannot deadlock.
            self.set_relative_rate(1, lookahead // 2)

    # What subclasses provide.

    def _reset(self) -> None:
        """Return to the start of a stream. Subclasses call it last in their constructor."""

    def _room(self) -> int:
        """How many input items `_push` can take now."""
        return BUFFER // 4

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        """`items` is the scheduler's buffer, and must not be kept."""
        raise NotImplementedError

    def _poll(self, idle: bool) -> None:
        """Emit what is ready. With `idle` there is nothing else to do, and it may wait briefly."""

    def _busy(self) -> bool:
        """Whether output will come without any more input."""
        return self._is_source and not self._ended

    def _finish(self) -> None:
        """The input has ended."""

    def _write(self, items: Array, out: Array) -> None:
        out[:] = items

    # What they use.

    def _wants(self, output: str) -> bool:
        return self._ports.get(output, self._wired) < self._wired

    def _emit(self, output: str, items: Array) -> None:
        if self._wants(output) and len(items):
            self._queues[self._ports[output]].append(items)

    def _tag(self, output: str, offset: int, key: Any, value: Any, source: Any = pmt.PMT_F) -> None:
        if self._wants(output):
            key = pmt.intern(key) if isinstance(key, str) else key
            self.add_item_tag(self._ports[output], offset, key, value, source)

    def _forward(
        self, tags: Sequence[Any], output: str, place: Callable[[int], int] | None = None
    ) -> None:
        """`place` gives the output item for an input item, where the rates differ."""
        for tag in tags:
            if not place or str(tag.key) != "rx_rate":  # which would be wrong there
                offset = place(tag.offset) if place else tag.offset
                self._tag(output, offset, tag.key, tag.value, tag.srcid)

    def _listen(self, port: str, setter: Callable[[Any], None]) -> None:
        """Call `setter` with each message: a bare value, or a (key, value) pair as Qt sends."""

        def apply(message: Any) -> None:
            try:
                setter(pmt.to_python(pmt.cdr(message) if pmt.is_pair(message) else message))
            except Exception as error:
                gr.logger(self.alias()).warn(f"message on port {port} ignored: {error}")

        # Handlers run on the streaming thread, which loading a model would stall.
        worker = Workers(1, f"rfsep-{port}")

        def handler(message: Any) -> None:
            worker.submit(apply, message)

        handler.__name__ = f"_on_{port}"  # the scheduler calls it by name
        setattr(self, handler.__name__, handler)
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), handler)

    # What GNU Radio calls.

    def to_basic_block(self) -> Any:
        Block._connected.add(self)
        return super().to_basic_block()

    def start(self) -> bool:
        self._running.enter_context(serial_blas())
        position = self.nitems_written(0) if self._is_source else self.nitems_read(0)
        if self._used and position == 0:  # a new run; after unlock() the counts go on
            self._used = self._ended = self._failed = False
            for queue in self._queues:
                queue.clear()
            self._guarded(self._reset)
        return True

    def stop(self) -> bool:
        self._running.close()
        return True

    def forecast(self, _noutput_items: int, ninputs: int) -> list[int]:
        if not ninputs:
            return []
        has_work = self._ended or self._failed or any(self._queues) or self._busy()
        return [0 if has_work or input_ended(self.gateway) else 1]

    def general_work(self, input_items: list[Array], output_items: list[Array]) -> int:
        self._used, self._wired = True, len(output_items)
        if not self._failed and not any(self._queues):
            self._guarded(self._advance, input_items[0] if input_items else np.empty(0))
        if self._failed or (self._ended and not self._busy() and not any(self._queues)):
            return WORK_DONE
        for port, out in enumerate(output_items):
            self.produce(port, self._drain(self._queues[port], out))
        return WORK_CALLED_PRODUCE if output_items else 0

    def _advance(self, available: Array) -> None:
        if len(available) and not self._room():
            self._poll(idle=True)  # so that the room which this makes is filled in the same call
        count = min(len(available), self._room())
        if count:
            self._push(available[:count], self.get_tags_in_window(0, 0, count))
            self.consume(0, count)
        elif not (self._is_source or self._ended) and input_ended(self.gateway):
            self._ended = True
            self._finish()
        self._poll(idle=not (count or any(self._queues)))

    def _guarded(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception as error:
            self._failed = True
            gr.logger(self.alias()).error(str(error))
            host.record(self, error)

    def _drain(self, queue: deque[Array], out: Array) -> int:
        filled = 0
        while queue and filled < len(out):
            items = queue.popleft()
            count = min(len(items), len(out) - filled)
            self._write(items[:count], out[filled : filled + count])
            filled += count
            if count < len(items):
                queue.appendleft(items[count:])
        return filled
