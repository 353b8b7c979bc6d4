"""The RF Challenge's scores. Lower is better in all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

SINRS_DB = tuple(range(-30, 1, 3))
MSE_FLOOR, BER_FLOOR = 1e-5, 1e-6
FIELD_BER_FLOOR = 1e-5
UNSCORED = 3200  # samples at each end of a stream, where the interferer's symbols are cut


@dataclass(frozen=True)
class Scores:
    mse_db: float
    """The mean over SINRs of the MSE in dB, floored at -50."""
    ber_db: float | None = None
    """The lowest SINR with BER under 1e-2, if the curve falls; None for never."""
    log_ber: float | None = None
    """The mean of log10 BER, floored at -6, or at -5 in streams; None where the SOI has no bits."""


def scores_of(
    sinrs_db: Sequence[float], mse: Sequence[float], ber: Sequence[float], floor: float = BER_FLOOR
) -> Scores:
    mse_db = float(np.mean(10 * np.log10(np.maximum(mse, MSE_FLOOR))))
    if not len(ber):
        return Scores(mse_db)
    # The challenge counts the good points, wherever on the curve they are.
    good = sum(value < 1e-2 for value in ber)
    log_ber = float(np.mean(np.log10(np.maximum(ber, floor))))
    return Scores(mse_db, sorted(sinrs_db)[-good] if good else None, log_ber)


def sinr_for_ber(sinrs_db: Sequence[float], ber: Sequence[float], target: float) -> float:
    """The SINR above which BER stays under `target`, interpolated in log BER.

    Infinite where the crossing lies beyond that end of the sweep.
    """
    if ber[-1] >= target:
        return float("inf")
    points = list(zip(sinrs_db, np.log10(np.maximum(ber, BER_FLOOR)), strict=True))
    for (low, worse), (high, better) in reversed(list(pairwise(points))):
        if worse >= np.log10(target):
            return float(low + (high - low) * (worse - np.log10(target)) / (worse - better))
    return float("-inf")
