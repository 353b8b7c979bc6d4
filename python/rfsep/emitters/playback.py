"""A recording as an endless interferer of unit power."""

import numpy as np

from rfsep.arrays import Samples, scrubbed
from rfsep.dsp.tones import tone
from rfsep.errors import check_range
from rfsep.recordings import Recording

LOOP_BLOCK = 1 << 17


def spectral_centre(recording: Recording) -> float:
    """The power-weighted mean frequency, on the circle, in cycles a sample."""
    chunks = (scrubbed(chunk)[0] * recording.unit_gain for chunk in recording.chunks())
    return float(np.angle(sum(complex(np.vdot(x[:-1], x[1:])) for x in chunks))) / (2 * np.pi)


class Playback:
    """Loops or, given a `frame` length, takes a random piece at a random phase for each frame.

    `shift` is in cycles a sample, and is applied after `centre` has moved the spectrum to zero.
    """

    def __init__(
        self,
        recording: Recording,
        frame: int = 0,
        seed: int = 0,
        shift: float = 0,
        centre: bool = False,
    ) -> None:
        check_range("seed", seed, 0, 1 << 63)
        recording.require(frame)
        self._recording, self._frame, self._seed = recording, frame, seed
        self._gain = recording.unit_gain
        self._centre = spectral_centre(recording) if centre else 0
        self.set_shift(shift)
        # A short loop is read once, and repeated up to a block.
        self._loop: Samples | None = None
        if not frame and len(recording) <= 8 * LOOP_BLOCK:
            repeats = -(-LOOP_BLOCK // len(recording))
            self._loop = np.tile(scrubbed(recording.read())[0] * self._gain, repeats)
        self.rewind()

    def set_shift(self, shift: float) -> None:
        check_range("shift", shift, -0.5, 0.5)
        self._shift = shift - self._centre

    def rewind(self) -> None:
        self._rng = np.random.default_rng([self._seed, 2])
        self._position, self._cycles = 0, 0.0

    def next_block(self) -> Samples:
        """The next frame, or the next stretch of the loop. Do not write to it."""
        if self._frame:
            block = self._recording.piece(self._rng, self._frame)
        elif self._loop is not None:
            block = self._loop
        else:
            stored = self._recording.read(self._position % len(self._recording), LOOP_BLOCK)
            block = scrubbed(stored)[0] * self._gain
        if shift := self._shift:
            block = block * tone(shift, len(block), self._cycles)
            self._cycles = (self._cycles + shift * len(block)) % 1
        self._position += len(block)
        return block
