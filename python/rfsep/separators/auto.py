"""The default method: joint detection under a digital interferer, and a network otherwise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, as_complex
from rfsep.detection.pairing import SETTLED, detect, first_belief
from rfsep.detection.soi_models import soi_model
from rfsep.dsp.filters import moving_average
from rfsep.interferers.base import Structure
from rfsep.interferers.survey import CLEAR
from rfsep.interferers.watch import Watch, watched
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.checked import separate_frames, separate_rows
from rfsep.waveforms import Waveform

NEIGHBOURS = 192  # bits over which the candidates' expected errors are compared
# Joint detection must promise this many times fewer errors than the network, since it is the
# likelier of the two to promise too few.
HANDICAP = 1.3


class Auto(Separator):
    """Finds out what the interferer is. Where that is OFDM, PSK or QAM, it is demodulated too.

    `network` takes every other window, and every stretch on which it expects fewer errors.
    """

    one_by_one = remodulates = True
    margin = 10_240  # a symbol of the largest FFT, with the longest prefix
    waveform: Waveform

    def __init__(self, network: Separator) -> None:
        super().__init__(network.waveform)
        self.network = network
        self.context, self.alignment, self.granule = network.context, network.alignment, network.granule
        self.thread_safe, self.device, self.batch = network.thread_safe, network.device, network.batch
        self.files, self.trained_on = network.files, network.trained_on
        self.provider = getattr(network, "provider", network.device)

    def prepare(self, length: int, batch: int) -> None:
        self.network.prepare(length, 1)

    def observe(self, window: Samples, start: int, memory: Any) -> Watch:
        return watched(memory or Watch(), window, start, self.waveform)

    def separate(self, windows: Samples) -> Separation:
        rows = (self.separate_at(row[None], Place.frame(self, row)) for row in windows)
        return Separation(*map(np.concatenate, zip(*rows, strict=True)))

    def separate_at(self, window: Samples, place: Place) -> Separation:
        watch: Watch | None = place.memory
        joint = self._joint(watch.finding.structure, window[0], place) if watch and watch.finding and watch.present else None
        if joint is None:
            return self._by_network(window, place)
        llr, cleaned = joint
        if cleaned is not None:
            # The network also blanks what the model gets wrong, such as the edges of symbols.
            plain, after = (self._by_network(one, place).llr[0] for one in (window, cleaned[None]))
            self.debug = plain, after, llr
            llr = self._best([plain, after, llr], [1, HANDICAP, HANDICAP])
        symbols = as_complex(self.waveform.constellation.soft_symbols(llr[None], NUMPY))
        return Separation(self.waveform.shape(symbols, place.start, window.shape[1]), llr[None])

    def _by_network(self, window: Samples, place: Place) -> Separation:
        if not place.is_frame:
            return self.network.separate_at(window, Place(place.start))
        estimate, llr = separate_frames(self.network, window, want_llr=True)
        count = window.shape[1]
        return Separation(estimate[:, :count], llr[:, : self.waveform.bit_count(count)])

    def _joint(self, structure: Structure, window: Samples, place: Place) -> tuple[Floats, Samples | None] | None:
        """The window's LLRs and, unless those are beyond doubt, the window less the interferer."""
        waveform, wanted = self.waveform, max(structure.margin - self.context, 0)
        before, after = place.before[len(place.before) - min(wanted, len(place.before)) :], place.after[:wanted]
        mixture, start = np.concatenate([before, window, after]), place.start - len(before)
        soi = soi_model(waveform, start, len(mixture))

        def period(offset: int) -> int:
            return waveform.periods(place.start + offset) - waveform.periods(start)

        # The ends of a stream or a frame are kept too, but cannot be settled.
        edge = 0 if place.is_frame else self.context
        kept = slice(period(edge if len(before) or place.start else 0), period(len(window) - (edge if len(place.after) else 0)))
        inner = (max(structure.margin - len(side), edge) for side in (before, after))
        judged = slice(period(min(next(inner), len(window) // 3)), period(len(window) - min(next(inner), len(window) // 3)))
        if judged.start >= judged.stop:
            return None
        belief = first_belief(mixture, soi)
        if soi.doubt[judged].mean() < SETTLED:  # the interferer is too weak to matter
            return None
        interferer = structure.fit(mixture - belief.mean, belief.variance, soi.band)
        if interferer is None or not interferer.clarity > CLEAR:
            return None
        llr, interference = detect(mixture, soi, interferer, belief, judged)
        llr = llr.reshape(-1, waveform.bits_per_period)
        if not np.isfinite(llr).all():
            return None
        cleaned = None
        if _error_probability(llr[kept]).mean() > SETTLED:
            cleaned = window - interference.mean[len(before) :][: len(window)]
        return llr[period(0) : period(len(window))].ravel(), cleaned

    def _best(self, candidates: Sequence[Floats], handicaps: Sequence[float]) -> Floats:
        """For each period, the LLRs that expect the fewest errors around it."""
        each = self.waveform.bits_per_period
        llrs = np.stack(candidates).reshape(len(candidates), -1, each)
        errors = _error_probability(llrs).mean(2, dtype=float)
        nearby = moving_average(errors, NEIGHBOURS // each | 1) * np.array(handicaps)[:, None]
        return np.asarray(llrs[nearby.argmin(0), np.arange(llrs.shape[1])].ravel())


def _error_probability(llr: Floats) -> Array:
    return np.asarray(1 / (1 + np.exp(abs(llr))))
