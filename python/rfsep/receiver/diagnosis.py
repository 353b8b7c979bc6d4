"""Why there is no lock, in words that say what to change."""

from dataclasses import replace

import numpy as np

from rfsep.arrays import SILENT, Samples, power
from rfsep.detection.belief import Spectrogram
from rfsep.interferers.ofdm import OfdmStructure
from rfsep.interferers.survey import survey
from rfsep.receiver.acquisition import acquire
from rfsep.receiver.baseband import Baseband, Tuning
from rfsep.receiver.layout import Layout, receivable
from rfsep.receiver.sync import MAX_CLOCK_ERROR
from rfsep.receiver.synchroniser import Memory, synchronise
from rfsep.receiver.tracking import NEW_LOCK
from rfsep.receiver.views import LEVEL, views
from rfsep.separators.base import Separator
from rfsep.windower import Window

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
    if power(baseband.samples) < SILENT:
        return "the input is silent, or too short"
    samples = baseband.samples * np.float32(LEVEL / power(baseband.samples) ** 0.5)
    wide = replace(tuning, search=min(0.5 / tuning.ratio, 0.5))
    if segments := synchronise(separator, layout, window, wide, Memory())[0]:
        return f"it is at {frequency(segments[0].cfo)}; set the offset, or search wider"
    coarse = views(samples, baseband.carrier_leak(), 0.5)
    found_there = (one for view in coarse for one in acquire(view, 0, waveform, tuning.reach))
    objection = next((one.identity.objection for one in found_there if one.evidence > NEW_LOCK), "")
    if objection:
        return f"a signal has its symbol rate but is another waveform: {objection}"
    found = survey(samples, Spectrogram.steady(np.zeros(1), np.zeros(1)))
    if found and found.structure.is_demodulated:
        is_alike = isinstance(found.structure, OfdmStructure) == (waveform.carriers > 1)
        factor = found.structure.period / waveform.duration
        if is_alike and abs(factor - 1) > MAX_CLOCK_ERROR:
            rate = f", or {sample_rate / tuning.ratio / factor:,.0f} Hz" if sample_rate else ""
            return (
                f"the strongest signal is {found}. If that is the SOI, check the sample rate: "
                f"its own is {1 / factor:.5f} times the one that is set{rate}"
            )
        return (
            f"the strongest signal is {found}. Either the SINR is too low, or the waveform is wrong"
        )
    return (
        "no signal has its symbol rate: the SINR is too low, or the waveform or sample rate wrong"
    )
