"""Any separator, as a block."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt

from rfsep.arrays import Array
from rfsep.receiver.guard import SyncGuard
from rfsep.recordings import Recording
from rfsep.separators import Chunk, Separator, Stream, open_separator
from rfsep.waveforms import FRAME, Waveform

from .stream_block import StreamBlock


class separator(StreamBlock):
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
        opener = partial(open_separator, soi=soi, device=device)
        super().__init__(method, opener, outputs, make_stream)
        self._check_sync, self._frame = check_sync, window if frames else 0
        self._guard = SyncGuard(self._separator, frames)

    def _reset(self) -> None:
        super()._reset()
        self._guard = SyncGuard(self._separator, bool(self._frame))

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        self._forward(tags, "llr", self._bit_at)
        self._forward(tags, "bits", self._bit_at)
        self._engine.llr = self._wants("bits")
        super()._push(items, tags)

    def _send(self, chunk: Chunk) -> None:
        if self._check_sync:
            self._guard.check(chunk)
        for output in ("llr", "bits") if chunk.shed else ():
            self._tag(output, self._bit_at(chunk.start), "shed", pmt.from_long(len(chunk.llr)))
        self._emit("llr", chunk.llr)
        if self._wants("bits"):
            self._emit("bits", (chunk.llr > 0).view(np.uint8))
        super()._send(chunk)

    def _bit_at(self, sample: int) -> int:
        waveform = self._separator.waveform
        return waveform.bit_count(sample, self._frame) if waveform else 0
