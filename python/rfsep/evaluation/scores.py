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


def ranges_under(
    sinrs_db: Sequence[float], ber: Sequence[float], target: float
) -> list[tuple[float, float]]:
    """The stretches of the sweep in which BER is under `target`, interpolated in log BER.

    There may be several: a digital interferer is easier to remove the stronger it is.
    """
    excess = np.log10(np.maximum(ber, BER_FLOOR) / target)
    edges = [sinrs_db[0]] if excess[0] < 0 else []
    for (low, first), (high, second) in pairwise(zip(sinrs_db, excess, strict=True)):
        if (first < 0) != (second < 0):
            edges.append(float(low + (high - low) * first / (first - second)))
    edges += [sinrs_db[-1]] * (len(edges) % 2)
    return list(zip(edges[::2], edges[1::2], strict=True))
