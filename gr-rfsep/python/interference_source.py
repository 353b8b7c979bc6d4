"""An interferer at a chosen SINR."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rfsep.arrays import Array
from rfsep.emitters.parts import white_noise
from rfsep.emitters.playback import Playback
from rfsep.emitters.sources import open_source
from rfsep.errors import check_range
from rfsep.recordings import Recording
from rfsep.waveforms import FRAME
from rfsep.waveforms.streams import MAX_FRAME

from .block import Block


class interference_source(Block):
    """Plays a recording, or `gen:FAMILY[:VARIANT]`, at a power of -`sinr_db` dB.

    It loops or, with `frames`, takes a random piece at a random phase every `frame_length`
    samples, as the challenge does. `centre` moves the middle of its spectrum to zero, and `shift`
    then moves it by that many cycles a sample. The message port `sinr_db` sets the SINR.

    `snr_db` adds white noise that far below a unit-power SOI, over the full band.
    """

    def __init__(
        self,
        source: str | Path | Sequence[str | Path] | Recording = "gen:fsk",
        sinr_db: float = -15.0,
        *,
        snr_db: float | None = None,
        frames: bool = False,
        frame_length: int = FRAME,
        seed: int = 0,
        shift: float = 0.0,
        centre: bool = False,
        format: str | None = None,
        sample_rate: float | None = None,
        resample_to: float | None = None,
    ) -> None:
        check_range("frame_length", frame_length, 1, MAX_FRAME)
        check_range("seed", seed, 0, 1 << 63)
        super().__init__(None, ["interference"])
        self.set_sinr_db(sinr_db)
        self.set_snr_db(snr_db)
        self._reading, self._seed = (format, sample_rate, resample_to, seed), seed
        self._frame, self._shift, self._centre = frame_length if frames else 0, shift, centre
        self.set_source(source)
        self._reset()
        self._listen("sinr_db", self.set_sinr_db)

    def sinr_db(self) -> float:
        return self._sinr_db

    def set_sinr_db(self, sinr_db: float) -> None:
        check_range("sinr_db", sinr_db, -150, 150)
        self._sinr_db = float(sinr_db)

    def set_snr_db(self, snr_db: float | None) -> None:
        """None or infinity for no noise."""
        silent = snr_db is None or snr_db == math.inf
        check_range("snr_db", 0 if silent else snr_db or 0, -150, 150)
        self._noise_level = 0.0 if silent else 10 ** (-(snr_db or 0) / 20)

    def set_shift(self, shift: float) -> None:
        self._playback.set_shift(shift)
        self._shift = shift

    def set_source(self, source: str | Path | Sequence[str | Path] | Recording) -> None:
        """Play this from its start. One that cannot be opened raises, and changes nothing."""
        recording = open_source(source, *self._reading)
        self._playback = Playback(recording, self._frame, self._seed, self._shift, self._centre)

    def _reset(self) -> None:
        self._playback.rewind()
        self._rng = np.random.default_rng([self._seed, 4])

    def _poll(self, idle: bool) -> None:
        self._emit("interference", self._playback.next_block())

    def _write(self, items: Array, out: Array) -> None:
        # Scaled on the way out, so that a new SINR does not wait behind a queued block.
        np.multiply(items.view(np.float32), 10 ** (-self._sinr_db / 20), out.view(np.float32))
        if level := self._noise_level:
            out += white_noise(self._rng, len(out)) * np.float32(level)
