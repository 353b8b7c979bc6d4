"""Samples to bits, symbols and LLRs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rfsep.arrays import Array, scrubbed
from rfsep.errors import check_range
from rfsep.waveforms import FRAME, Waveform, get_waveform
from rfsep.waveforms.noise import measured_llr
from rfsep.waveforms.streams import Demodulator, check_frame

from .block import BUFFER, Block


class matched_filter(Block):
    """Outputs: hard bits, symbols, and LLRs (positive for 1).

    The SOI is synchronised and at its nominal power. LLRs use `noise_variance`, that of white
    noise at the input; with 0, the noise is measured around each symbol. Each tag moves to the
    first item of its symbol period.
    """

    def __init__(
        self,
        soi: str | Waveform = "qpsk",
        *,
        noise_variance: float = 0.0,
        frames: bool = False,
        frame_length: int = FRAME,
    ) -> None:
        self._waveform = waveform = get_waveform(soi)
        check_range("noise_variance", noise_variance, 0, 1e12)
        check_frame(waveform, frame_length)
        super().__init__(np.complex64, ["bits", "symbols", "llr"], max(BUFFER, 2 * frame_length))
        self._variance = noise_variance * waveform.noise_gain
        self._frame = frame_length if frames else 0
        self._reset()

    def _reset(self) -> None:
        self._demodulator = Demodulator(self._waveform, self._frame)

    def _push(self, items: Array, tags: Sequence[Any]) -> None:
        bit = partial(self._waveform.bit_count, frame=self._frame)
        self._forward(tags, "bits", bit)
        self._forward(tags, "llr", bit)
        self._forward(tags, "symbols", lambda at: bit(at) // self._waveform.bits_per_symbol)
        self._send(self._demodulator.push(scrubbed(items)[0]))

    def _finish(self) -> None:
        self._send(self._demodulator.finish())

    def _send(self, pieces: list[tuple[Array, slice]]) -> None:
        waveform, each = self._waveform, self._waveform.bits_per_symbol
        for symbols, new in pieces:
            bits = slice(each * new.start, each * new.stop)
            self._emit("bits", waveform.decide(symbols)[bits])
            self._emit("symbols", symbols[new])
            if self._wants("llr") and self._variance:
                self._emit("llr", waveform.llr(symbols, self._variance)[bits])
            elif self._wants("llr"):
                self._emit("llr", waveform.decoded(measured_llr(waveform, symbols[None]))[0, bits])
