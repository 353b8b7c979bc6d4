"""Why there is no lock, in words that say what to change."""

from dataclasses import replace

import numpy as np

from rfsep.arrays import SILENT, Samples, power
from rfsep.detection.belief import Spectrogram
from rfsep.interferers.ofdm import OfdmStructure
from rfsep.interferers.survey import survey
from rfsep.receiver.acquisition import acquire
from rfsep.receiver.baseband import Baseband, Tuning
from rfsep.receiver.sync import MAX_CLOCK_ERROR
from rfsep.receiver.views import LEVEL, views
from rfsep.waveforms import Waveform

LONGEST = 1 << 16  # samples, at the waveform's rate


def diagnose(raw: Samples, waveform: Waveform, tuning: Tuning, sample_rate: float = 0.0) -> str:
    """From some of the input. With the `sample_rate`, frequencies are in Hz."""

    def frequency(cycles: float) -> str:
        return (
            f"{cycles * sample_rate:+,.0f} Hz" if sample_rate else f"{cycles:+.4f} cycles a sample"
        )

    baseband = Baseband.of(raw[: round(LONGEST * tuning.ratio)], 0, tuning)
    if power(baseband.samples) < SILENT:
        return "the input is silent, or too short"
    samples = baseband.samples * np.float32(LEVEL / power(baseband.samples) ** 0.5)
    objection = ""
    for view in views(samples, replace(baseband, samples=samples).carrier_leak(), 0.5):
        for candidate in acquire(view, 0, waveform, 0.5):
            objection = objection or candidate.identity.objection
            if abs(candidate.sync.cfo) > tuning.reach and not candidate.identity.objection:
                offset = frequency(tuning.input_frequency(candidate.sync.cfo))
                return f"it is at {offset}, beyond the search; set the offset, or search wider"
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
