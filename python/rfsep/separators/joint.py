"""Joint detection of one window of a stream, with its margins."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Floats, Samples, power
from rfsep.detection.pairing import SETTLED, detect, first_belief
from rfsep.detection.soi_models import soi_model
from rfsep.interferers.base import CLEAR, Modulation
from rfsep.separators.base import Place
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import expected_ber

DOUBTFUL, RETIMED = 1e-3, 0.01  # an expected BER, and the share of the residual, for another try
BURIED = 0.25  # the doubt that a linear receiver leaves of a buried SOI


class Joint(NamedTuple):
    """Joint detection's results for a window."""

    llr: Floats
    cleaned: Samples
    unresolved: Floats
    expected_ber: float
    first_doubt: float
    """That a linear receiver leaves."""
    clarity: float

    @property
    def is_buried(self) -> bool:
        return self.first_doubt > BURIED


def detect_jointly(
    waveform: Waveform,
    context: int,
    structure: Modulation,
    window: Samples,
    place: Place,
    may_retry: bool = True,
) -> Joint | None:
    """None where the interferer is not there, cannot be decoded, or is too weak to matter."""
    count = len(window)
    before, after = place.around(structure.margin - context)
    mixture, start = np.concatenate([before, window, after]), place.start - len(before)
    soi = soi_model(waveform, start, len(mixture))

    def periods(left_out: int, right_out: int) -> slice:
        first, last = (waveform.periods(place.start + at) for at in (left_out, count - right_out))
        return slice(first - waveform.periods(start), last - waveform.periods(start))

    # The ends of a stream or a frame are output too, though they can never be settled.
    kept = periods(context * bool(place.start), context * bool(len(place.after)))
    unsettled = (max(structure.margin - len(side), context) for side in (before, after))
    judged = periods(*(min(samples, count // 3) for samples in unsettled))
    if judged.start >= judged.stop or kept.start >= kept.stop:
        return None
    belief = first_belief(mixture, soi)
    if (first_doubt := float(soi.doubt[judged].mean())) < SETTLED:
        return None
    interferer = structure.fit(mixture - belief.mean, belief.variance, soi.band)
    if interferer is None or not interferer.clarity > CLEAR:
        return None
    llr, cleaned, unresolved = detect(mixture, soi, interferer, belief, judged)
    # With less than an SOI's worth left, the model has taken the SOI for the interferer.
    if not (np.isfinite(llr).all() and power(cleaned) > waveform.power / 2):
        return None
    llr, whole = llr.reshape(-1, waveform.bits_per_period), periods(0, 0)
    found = Joint(
        llr[whole].ravel(),
        cleaned[len(before) :][:count],
        unresolved[whole],
        expected_ber(llr[kept]),
        first_doubt,
        interferer.clarity,
    )
    if not (may_retry and expected_ber(llr[judged]) > DOUBTFUL):
        return found
    retry = partial(detect_jointly, waveform, context, window=window, place=place, may_retry=False)
    # Several models have no sequence search, so they must prove to be the better.
    in_parts = retry(restarting) if (restarting := interferer.restarting()) else None
    if in_parts and in_parts.expected_ber < found.expected_ber:
        return in_parts
    # Under a far stronger interferer, a clock that has moved by a few ppm buries the SOI again.
    retimed = interferer.retimed(mixture - soi.estimate(), RETIMED)
    return retry(retimed) if retimed else found
