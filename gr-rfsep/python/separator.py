"""Any separator, as a block."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from rfsep.arrays import Array
from rfsep.receiver.guard import SyncGuard
from rfsep.recordings import Recording
from rfsep.separators import Chunk, Separator, Stream
from rfsep.waveforms import FRAME, Waveform

from .streaming import StreamingBlock


class separator(StreamingBlock[Stream]):
    """A mixture in; the SOI estimate out, sample for sample, with its tags.

    The optional outputs are bits, LLRs (positive for 1), and the interference (the input less the
    estimate). Windows of `window` samples overlap or, with `frames`, stand alone. With `live`,
    windows that the separator has no time for become zeros, tagged `shed` with their length. With
    `check_sync`, an SOI that is not synchronised and at its nominal power is an error.
    """

    def __init__(
        self,
        method: str | Path | Separator = "auto",
        soi: str | Waveform | Recording = "qpsk",
        *,
        frames: bool = False,
        window: int = FRAME,
        device: str = "auto",
        batch: int = 0,
        threads: int = 0,
        live: bool = False,
        check_sync: bool = True,
    ) -> None:
        outputs = ["soi", "bits", "llr", "interference"]
        make_stream = partial(
            Stream,
            window=window,
            frames=frames,
            live=live,
            batch=batch,
            threads=threads,
        )
        super().__init__(method, soi, device, outputs, make_stream)
        self._interferer, self._announced = "", deque[str](maxlen=8)
        self._check_sync, self._frame = check_sync, window if frames else 0
        self._guard = SyncGuard(self._separator, frames)

    def _reset(self) -> None:
        super()._reset()
        self._guard = SyncGuard(self._separator, bool(self._frame))

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        self._forward(tags, "soi")
        self._forward(tags, "interference")
        self._forward(tags, "llr", self._bit_at)
        self._forward(tags, "bits", self._bit_at)
        self._engine.llr = self._wants("bits")
        self._feed(items)

    def _poll(self, idle: bool) -> None:
        for chunk in self._pop(idle):
            if self._check_sync:
                self._guard.check(chunk)
            self._note_interferer(chunk.interferer)
            if chunk.shed:
                self._mark_shed(chunk)
            self._emit("soi", chunk.estimate)
            self._emit("llr", chunk.llr)
            if self._wants("bits"):
                self._emit("bits", (chunk.llr > 0).view(np.uint8))
            if self._wants("interference"):
                self._emit("interference", chunk.mixture - chunk.estimate)
            self._publish()

    def interferer(self) -> str:
        """What `auto` has found the interferer to be. Other methods do not look."""
        return self._interferer

    def _note_interferer(self, found: str) -> None:
        if found and found not in self._announced and self._logs:
            gr.logger(self.alias()).info(f"found {found}")
            self._announced.append(found)
        self._interferer = found or self._interferer

    def _status(self) -> dict[str, Any]:
        return super()._status() | {"interferer": self.interferer()}

    def _mark_shed(self, chunk: Chunk) -> None:
        for output in ("soi", "interference"):
            self._tag(output, chunk.start, "shed", pmt.from_long(len(chunk.estimate)))
        for output in ("llr", "bits"):
            self._tag(output, self._bit_at(chunk.start), "shed", pmt.from_long(len(chunk.llr)))

    def _bit_at(self, sample: int) -> int:
        waveform = self._separator.waveform
        return waveform.bit_count(sample, self._frame) if waveform else 0
