"""What `separator` and `canceller` share: a sample out for each sample in, and what was removed."""

from collections.abc import Sequence
from typing import Any

import pmt
from gnuradio import gr

from rfsep.arrays import Array
from rfsep.separators import Chunk, Stream

from .streaming import StreamingBlock

REMEMBERED = 8  # findings that are not logged again


class StreamBlock(StreamingBlock[Stream]):
    """Has the outputs `soi` and `interference`."""

    _interferer = ""
    _announced: tuple[str, ...] = ()

    def interferer(self) -> str:
        """What `auto` or the canceller has found it to be. Other methods do not look."""
        return self._interferer

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        self._forward(tags, "soi")
        self._forward(tags, "interference")
        self._feed(items)

    def _poll(self, idle: bool) -> None:
        for chunk in self._pop(idle):
            self._send(chunk)

    def _send(self, chunk: Chunk) -> None:
        if (found := chunk.interferer) and found not in self._announced and self._logs:
            gr.logger(self.alias()).info(f"found {found}")
            self._announced = (*self._announced, found)[-REMEMBERED:]
        self._interferer = found or self._interferer
        for output in ("soi", "interference") if chunk.shed else ():
            self._tag(output, chunk.start, "shed", pmt.from_long(len(chunk.estimate)))
        self._emit("soi", chunk.estimate)
        if self._wants("interference"):
            self._emit("interference", chunk.mixture - chunk.estimate)
        self._publish()

    def _status(self) -> dict[str, Any]:
        return super()._status() | {"interferer": self.interferer()}
