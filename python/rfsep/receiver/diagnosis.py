"""Why there is no lock, in words that say what to change."""

from dataclasses import replace

import numpy as np

from rfsep.arrays import SILENT, Samples, power
from rfsep.detection.belief import Spectrogram
from rfsep.interferers.base import Modulation
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.survey import survey
from rfsep.receiver.acquisition import FEWEST_SYMBOLS, acquire
from rfsep.receiver.baseband import Baseband, Tuning
from rfsep.receiver.layout import Layout, receivable
from rfsep.receiver.sync import MAX_CLOCK_ERROR
from rfsep.receiver.synchroniser import Memory, synchronise
from rfsep.receiver.tracking import NEW_LOCK
from rfsep.receiver.views import LEVEL, views
from rfsep.separators.base import Separator
from rfsep.windower import Window

NEAR_RATE = 0.45  # within which another rate is more likely the user's slip than another signal's
LONGEST = 1 << 16  # samples, at the waveform's rate


def diagnose(
    raw: Samples, separator: Separator, layout: Layout, tuning: Tuning, sample_rate: float = 0.0
) -> str:
    """From some of the input. With the `sample_rate`, frequencies are in Hz."""

    def frequency(cycles: float) -> str:
        return (
            f"{cycles * sample_rate:+,.0f} Hz" if sample_rate else f"{cycles:+.4f} cycles a sample"
        )

    waveform, raw = receivable(separator.waveform), raw[: round(LONGEST * tuning.ratio)]
    baseband, window = Baseband.of(raw, 0, tuning), Window(raw, 0, slice(0, len(raw)), raw, 0)
    is_short = len(baseband.samples) < FEWEST_SYMBOLS * waveform.symbol_length
    if is_short or power(baseband.samples) < SILENT:
        return "the input is silent, or too short"
    samples = baseband.samples * np.float32(LEVEL / power(baseband.samples) ** 0.5)
    wide = replace(tuning, search=min(0.5 / tuning.ratio, 0.5))
    if segments := synchronise(separator, layout, window, wide, Memory())[0]:
        return f"the carrier is at {frequency(segments[0].cfo)}; set the offset, or search wider"
    found = survey(samples, Spectrogram.steady(np.zeros(1), np.zeros(1)))
    strongest = (
        f"the strongest signal is {found}"
        if found and isinstance(found.structure, Modulation)
        else ""
    )
    if (
        found
        and strongest
        and isinstance(found.structure, OfdmStructure) == (waveform.carriers > 1)
    ):
        factor = waveform.duration / found.structure.period
        if MAX_CLOCK_ERROR < abs(factor - 1) < NEAR_RATE:
            rate = f"{sample_rate / tuning.ratio * factor:,.0f} Hz, " if sample_rate else ""
            rate += f"{factor:.5f} times the rate given"
            return f"{strongest}. If that is the SOI, its sample rate is {rate}"
    for view in views(samples, baseband.carrier_leak(), 0.5):
        for candidate in acquire(view, 0, waveform, tuning.reach):
            if candidate.identity.objection and candidate.evidence > NEW_LOCK:
                return f"a signal has its symbol rate, but {candidate.identity.objection}"
    cause = "the SINR is too low, or the waveform or the sample rate is wrong"
    return f"{strongest or 'no signal shows its symbol rate'}, so {cause}"
