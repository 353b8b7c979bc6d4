"""Fixed mixtures that training never sees, scored as the challenge scores."""

import numpy as np

from rfsep.arrays import padded, squared
from rfsep.evaluation.scores import SINRS_DB, Scores, scores_of
from rfsep.separators import Separator, separate
from rfsep.training.mixtures import Draw
from rfsep.waveforms import Waveform

LENGTH = 10_240


class Validation:
    """The same pieces serve at every SINR, which keeps the curve smooth with few of them."""

    def __init__(self, soi: Waveform | Draw, interference: Draw, rows: int, seed: int) -> None:
        rng = np.random.default_rng([seed, 3])
        self._interference = np.stack([interference(rng, LENGTH) for _ in range(rows)])
        if isinstance(soi, Waveform):
            self._bits = rng.integers(2, size=(rows, soi.bit_count(LENGTH)), dtype=np.uint8)
            self._soi = padded(soi.modulate(self._bits), LENGTH)
        else:
            self._soi = np.stack([soi(rng, LENGTH) for _ in range(rows)])

    def score(self, separator: Separator) -> Scores:
        mse, ber = [], []
        for sinr_db in SINRS_DB:
            mixture = self._soi + self._interference * np.float32(10 ** (-sinr_db / 20))
            estimate, llr = separate(separator, mixture)
            errors = squared(estimate - self._soi).mean(1, dtype=float)
            if not separator.waveform:  # a row that mistakes the two signals would swamp the mean
                mse.append(float(np.exp(np.log(errors + 1e-9).mean())))
            else:
                mse.append(float(errors.mean()))
                ber.append(float(np.mean((llr > 0) != self._bits)))
        return scores_of(SINRS_DB, mse, ber)
