"""One pass of the separator over a corrected window, and the symbols by which it is judged."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples, power
from rfsep.dsp.envelope import IMPULSIVE, blanked, off_envelope
from rfsep.receiver.baseband import Baseband
from rfsep.receiver.prefix import prefix_log_odds
from rfsep.receiver.statistics import Sliced, sliced
from rfsep.receiver.sync import Sync
from rfsep.separators.base import Place, Separator
from rfsep.separators.checked import checked
from rfsep.separators.unrolled import whitened
from rfsep.waveforms import Modem, Waveform
from rfsep.waveforms.ofdm import Ofdm

CONSTANT = 0.5  # of a residual's power, that `off_envelope` may keep if it has a constant envelope
NOISY, NOISY_SHARE = 0.25, 0.15  # a variance, and the share of symbols above it, that call for more
CLEAR_SHARE = 0.6  # of the symbols
DENSE, EXACT = 0.6, 0.08  # bits a sample, and a variance that no wrong bits would leave
PULSE = 6.0  # times the SOI's power; a wrong symbol leaves up to 4, and must not be blanked
SURE_LLR = 7.0
DC_PARTS = 16
ALWAYS = range(1 << 40)


class Reading(NamedTuple):
    cleaned: Samples
    """The SOI as it really is, with as little of the interferer as can be had without bias."""
    is_radial: bool
    """Whether that is from the envelope."""
    found: Sliced

    def prefix_log_odds(self, waveform: Waveform) -> Floats | None:
        if not isinstance(waveform, Ofdm):
            return None
        return prefix_log_odds(waveform, self.cleaned, len(self.found.symbols))


@dataclass(frozen=True)
class Attempt:
    """Samples are at the SOI's clock, from `sync.at` on."""

    sync: Sync
    mixture: Samples
    estimate: Samples
    llr: Floats
    spur: float
    memory: Any
    """The separator's."""
    present: range
    """The periods whose LLRs are of the real signal."""
    demodulated: Samples | None
    """The mixture less the interferer, if the separator demodulated that."""

    @cached_property
    def reading(self) -> Reading:
        rest = self.mixture if self.demodulated is None else self.demodulated
        return read(self.sync.waveform, rest, self.estimate)

    @property
    def periods(self) -> int:
        return len(self.llr) // self.sync.waveform.bits_per_period

    def part(self, periods: range) -> slice:
        """Their samples."""
        duration = self.sync.waveform.duration
        return slice(round(periods.start * duration), round(periods.stop * duration))

    def llr_of(self, periods: range) -> Floats:
        bits = self.sync.waveform.bits_per_period
        return self.llr[periods.start * bits : periods.stop * bits]

    def doubt(self, periods: range) -> float:
        """The share of the bits that are not sure."""
        llr = self.llr_of(periods)
        return np.count_nonzero(abs(llr) < SURE_LLR) / max(len(llr), 1)

    @cached_property
    def witness(self) -> Sliced | None:
        """Symbols that owe nothing to the separator, where its own might have been talked into it.

        With so many bits to a sample, wrong ones can be chosen to leave a constant envelope too.
        """
        waveform, variance = self.sync.waveform, self.reading.found.variance
        is_free = (
            self.reading.is_radial and waveform.bits_per_symbol > DENSE * waveform.symbol_length
        )
        if not (is_free and np.count_nonzero(variance > EXACT) > NOISY_SHARE * variance.size):
            return None
        return read(waveform, self.mixture).found

    @cached_property
    def _dc(self) -> Samples:
        return self.sync.corrected_dc(self.spur, len(self.mixture))

    def dc_errors(self, samples: Samples, periods: range) -> Array:
        """The DC offset that is left in these samples, in equal parts of those periods."""
        part = self.part(periods)
        size = (part.stop - part.start) // DC_PARTS
        rest = samples[part] - self.estimate[part]
        rows = (one[: DC_PARTS * size].reshape(DC_PARTS, size) for one in (self._dc[part], rest))
        return np.array([*map(np.vdot, *rows)]) * (self.sync.gain**2 / max(size, 1))


def attempt(
    separator: Separator,
    baseband: Baseband,
    sync: Sync,
    length: int,
    memory: Any,
    present: range,
    corrected: Samples | None = None,
) -> Attempt:
    """`memory` is the separator's, from the windows before.

    Separators expect an SOI throughout, so outside the `present` periods they are shown one.
    """
    waveform = sync.waveform
    true = sync.corrected(baseband, 0, length) if corrected is None else corrected
    filler = _filler(waveform, length, present)
    mixture = true if filler is None else true + filler
    # Any start will do that is a period's, but 0 would tell the separator that the stream begins.
    place = Place(waveform.exact_duration.numerator * separator.alignment)
    memory = separator.observe(mixture, place.start, memory)
    if margin := separator.margin_for(memory):
        before = int(np.clip(sync.at - baseband.start, 0, margin))
        after = int(np.clip(baseband.stop - sync.at - length, 0, margin))
        place = place._replace(
            before=sync.corrected(baseband, -before, before),
            after=sync.corrected(baseband, length, after),
        )
    separation, cleaned = separator.clean_at(mixture[None], place._replace(memory=memory))
    (estimate,), (llr,) = checked(separator, mixture[None], separation, True, place.start)
    if filler is None:
        return Attempt(sync, true, estimate, llr, baseband.spur, memory, present, cleaned)
    cleaned = None if cleaned is None else cleaned - filler
    done = Attempt(sync, true, estimate - filler, llr, baseband.spur, memory, present, cleaned)
    if not done.reading.is_radial and cleaned is None:
        # The next burst may be all that troubles the separator, and then the matched filter wins.
        symbols, _, variance = done.reading.found
        is_clean = variance.mean(1) < EXACT * 2 * waveform.constellation.unit**2
        matched = waveform.coherent.llr(symbols.ravel(), variance.ravel() + 0.02)
        np.copyto(llr, matched, where=is_clean.repeat(waveform.bits_per_period))
    return done


def _filler(waveform: Waveform, length: int, present: range) -> Samples | None:
    if present.start <= 0 and present.stop >= waveform.periods(length):
        return None
    modem, points = waveform.modem(0, length), waveform.constellation.values
    symbols = np.random.default_rng(0).choice(points, (modem.periods, waveform.carriers))
    symbols[max(present.start, 0) : present.stop] = 0
    return modem.modulate(symbols.ravel())


@lru_cache(8)
def _modem(waveform: Waveform, length: int) -> Modem:
    return waveform.modem(0, length, tapered=True)


def read(waveform: Waveform, mixture: Samples, estimate: Samples | None = None) -> Reading:
    """Each symbol is read where the interferer disturbs it least, always at unit gain.

    That is in the residual's envelope or between its pulses, and through the matched filter or a
    whitening filter. The better the `estimate`, the less of the SOI's image or of its neighbours
    those add.
    """
    modem = _modem(waveform, len(mixture))

    def demodulated(samples: Samples) -> Sliced:
        return sliced(waveform, modem.demodulate(samples)[: modem.whole])

    def is_noisy(found: Sliced) -> bool:
        return bool(np.count_nonzero(found.variance > NOISY) > NOISY_SHARE * found.variance.size)

    plain = demodulated(mixture) if estimate is None and waveform.carriers > 1 else None
    if plain and np.count_nonzero(plain.variance < NOISY) > CLEAR_SHARE * plain.variance.size:
        return Reading(mixture, False, plain)  # enough subcarriers are clear, and have no image
    residual, cleaned = mixture if estimate is None else mixture - estimate, mixture
    is_radial = False
    if (rest := power(residual)) > waveform.power:
        radial = off_envelope(residual)
        if is_radial := (ripple := power(radial) / rest) < CONSTANT:
            cleaned = radial if estimate is None else np.add(radial, estimate, out=radial)
        elif ripple > IMPULSIVE:
            quiet = blanked(residual, PULSE * waveform.power)
            cleaned = quiet if estimate is None else quiet + estimate
    found = plain if plain and cleaned is mixture else demodulated(cleaned)
    # Without an estimate the image is always there, and only subcarriers can escape a narrow band.
    if (
        cleaned is not mixture
        and is_noisy(found)
        and (estimate is not None or waveform.carriers > 1)
    ):
        found = _better(found, plain or demodulated(mixture))
    if waveform.carriers == 1 and estimate is not None and is_noisy(found):
        believed = modem.demodulate(estimate)[: modem.whole]
        errors, precision = whitened((found.symbols.ravel() - believed)[None], 1, NUMPY)
        found = _better(found, sliced(waveform, believed + errors[0] / precision[0]))
    return Reading(cleaned, is_radial, found)


def _better(first: Sliced, second: Sliced) -> Sliced:
    """The second must be clearly so, or noise would be chosen for resembling the constellation."""
    chosen = second.variance < 0.6 * first.variance
    return Sliced(*(np.where(chosen, new, old) for old, new in zip(first, second, strict=True)))
