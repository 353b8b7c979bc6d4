"""Keeps track of a stream's interferer. A survey costs several windows, so few are made."""

from typing import NamedTuple

import numpy as np

from rfsep.arrays import Array, Samples, power
from rfsep.detection.belief import Spectrogram
from rfsep.detection.pairing import first_belief
from rfsep.detection.soi_models import soi_model
from rfsep.dsp.filters import spectral_density
from rfsep.interferers.base import Structure
from rfsep.interferers.survey import SHORTEST, Finding, survey
from rfsep.waveforms import Waveform

NOVEL_DB = 4.0  # in any eighth of the band; 10 deviations of the estimate
ALONE = 2.5  # times the SOI's power, below which a signal at its rate is taken to be the SOI
QUIET = 1.03  # times the SOI's power: nothing else is there to survey
REMEMBERED = 8  # spectra that have been surveyed
RESERVE, EARNED = 8.0, 1 / 256  # fruitless surveys that may be made in a row; and each window adds
BACK_OFF, LONGEST_PAUSE = 8, 1024  # of the windows between surveys, while nothing seems new


class Watch(NamedTuple):
    finding: Finding | None = None
    """The latest. It is kept while its signal is off."""
    present: bool = False
    helps: bool = True
    """Whether modelling it did any good when it was found."""
    spectra: tuple[Array, ...] = ()
    credit: float = RESERVE
    age: int = 0
    """Windows since the last survey."""
    pause: int = 0
    """The age at which another is made, though nothing seems new."""
    recent: Samples = np.empty(0, np.complex64)
    """As far back as the finding looks, up to the end of the latest window."""
    end: int = 0
    """Of those, in the stream."""

    @property
    def structure(self) -> Structure | None:
        """Of the interferer, while it is there."""
        return self.finding.structure if self.finding and self.present else None

    def before(self, start: int) -> Samples:
        """The recent samples that lead up to that one."""
        overlap = self.end - start
        return self.recent[: len(self.recent) - overlap if 0 <= overlap <= len(self.recent) else 0]

    def __str__(self) -> str:
        if not self.present:
            return "no OFDM, PSK or QAM interferer"
        return f"{self.finding}{'' if self.helps else ', which is left to the network'}"


def watched(watch: Watch, window: Samples, start: int, waveform: Waveform | None) -> Watch:
    """After one more window, which begins at that sample of an SOI of this waveform."""
    if len(window) < SHORTEST:
        return watch
    spectrum = 10 * np.log10(spectral_density(window, 64, 24)[1].reshape(8, -1).mean(1))
    present = watch.finding is not None and watch.finding.structure.is_present(window)
    novel = all(abs(spectrum - known).max() > NOVEL_DB for known in watch.spectra)
    has_changed = novel or (watch.helps and watch.present and not present)
    is_quiet = waveform is not None and power(window) < QUIET * waveform.power
    watch = watch._replace(
        present=present, credit=min(watch.credit + EARNED, RESERVE), age=watch.age + 1
    )
    if is_quiet or watch.credit < 1 or not (has_changed or watch.age >= watch.pause):
        return watch

    observed, noise = window, Spectrogram.steady(np.zeros(1), np.zeros(1))
    if waveform:
        belief = first_belief(window, soi_model(waveform, start, len(window)))
        observed, noise = window - belief.mean, belief.variance
    may_be_alone = waveform is not None and power(window) < ALONE * waveform.power
    found = survey(observed, noise, waveform.duration if waveform and may_be_alone else None)
    # A change may have come late in this window, so the next one gets another look.
    is_partial = has_changed and bool(watch.spectra) and not found
    pause = BACK_OFF * (1 if has_changed else watch.pause)
    return watch._replace(
        finding=found or watch.finding,
        present=present or found is not None,
        spectra=(*watch.spectra[1 - REMEMBERED :], spectrum),
        credit=watch.credit - (0.5 if found else 1),
        age=0,
        pause=1 if is_partial else min(pause, LONGEST_PAUSE),
    )


def remembered(watch: Watch, window: Samples, start: int) -> Watch:
    """With this window among its recent samples, if the interferer is one that they predict."""
    if not (watch.finding and watch.helps and (count := watch.finding.structure.look_back)):
        return watch._replace(recent=window[:0]) if len(watch.recent) else watch
    before = watch.before(start)[-count:]
    return watch._replace(recent=np.concatenate([before, window]), end=start + len(window))
