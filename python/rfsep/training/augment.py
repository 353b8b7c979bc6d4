"""Variations on a recording, so that a short capture is learnt from and not memorised."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Samples
from rfsep.dsp.tones import tone
from rfsep.emitters.parts import white_noise
from rfsep.emitters.sources import Generated
from rfsep.recordings import Recording

SHARE_GENERATED = 0.08  # so that the model keeps what it knew of other emitters
SHARE_WHITE = 0.08  # and does no harm where there is only noise


@dataclass(frozen=True)
class Augmented:
    """Each change is one that the same emitter might show on another day."""

    recording: Recording

    def __call__(self, rng: Generator, count: int) -> Samples:
        kind = rng.random()
        if kind < SHARE_WHITE:
            return white_noise(rng, count)
        if kind < SHARE_WHITE + SHARE_GENERATED:
            return Generated("any", None)(rng, count)
        piece = self.recording.piece(rng, count)
        if rng.random() < 0.25:  # backwards, with the same spectrum
            piece = piece[::-1].conj()
        if rng.random() < 0.15:
            echoes = 0.1 * rng.random() * white_noise(rng, 4)
            piece = np.convolve(piece, np.r_[np.complex64(1), echoes])[:count]
        if rng.random() < 0.6:
            piece = piece * tone(rng.normal(0, rng.choice([0.002, 0.002, 0.03])), count)
        return np.ascontiguousarray(piece, np.complex64)
