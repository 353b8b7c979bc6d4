"""Keeps track of a stream's interferer. A survey costs several windows, so few are made."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, power
from rfsep.detection.belief import Spectrogram
from rfsep.detection.pairing import first_belief
from rfsep.detection.soi_models import soi_model
from rfsep.dsp.filters import spectral_density
from rfsep.interferers.survey import SHORTEST, Finding, survey
from rfsep.waveforms import Waveform

NOVEL_DB = 4.0  # in any eighth of the band; 10 deviations of the estimate
ALONE = 2.5  # times the SOI's power, below which a signal at its rate is taken to be the SOI
REMEMBERED = 8  # spectra that have been surveyed
LONGEST_PAUSE = 128  # windows between surveys, however often the spectrum changes
STALE = 8  # pauses, after which a survey is repeated though nothing seems new


class Watch(NamedTuple):
    finding: Finding | None = None
    """The latest. It is kept while its signal is off."""
    present: bool = False
    helps: bool = True
    """Whether modelling it did any good when it was found."""
    spectra: tuple[Array, ...] = ()
    age: int = 0
    """Windows since the last survey."""
    pause: int = 0
    """Windows that must pass before the next. It grows with each, and shrinks in calm."""

    def __str__(self) -> str:
        return str(self.finding) if self.present else "no OFDM, PSK or QAM interferer"


def watched(watch: Watch, window: Samples, start: int, waveform: Waveform | None) -> Watch:
    """After one more window, which begins at that sample of an SOI of this waveform."""
    if len(window) < SHORTEST:
        return watch
    spectrum = 10 * np.log10(spectral_density(window, 64, 24)[1].reshape(8, -1).mean(1))
    present = watch.finding is not None and watch.finding.structure.is_present(window)
    novel = all(abs(spectrum - known).max() > NOVEL_DB for known in watch.spectra)
    lost, age = watch.present and not present, watch.age + 1
    if age < watch.pause * (1 if novel or lost else STALE):
        return watch._replace(present=present, age=age)

    observed, noise = window, Spectrogram.steady(np.zeros(1), np.zeros(1))
    if waveform:
        belief = first_belief(window, soi_model(waveform, start, len(window)))
        observed, noise = window - belief.mean, belief.variance
    may_be_alone = waveform is not None and power(window) < ALONE * waveform.power
    found = survey(observed, noise, waveform.duration if waveform and may_be_alone else None)
    calm = age > 2 * watch.pause and (novel or lost)
    pause = max(watch.pause // 4, 1) if calm else min(max(4 * watch.pause, 1), LONGEST_PAUSE)
    spectra = (*watch.spectra[1 - REMEMBERED :], spectrum)
    return Watch(
        found or watch.finding, present or found is not None, watch.helps, spectra, 0, pause
    )
