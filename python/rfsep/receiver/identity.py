"""Whether a signal that passes the lock test is the SOI, at its true frequency.

The lock test sees only angles. Those are shared by other constellations, by MSK, by OFDM with
pilots, and by the SOI itself at an offset that turns each symbol onto the next point.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from rfsep.arrays import Array, Samples, power, squared
from rfsep.dsp.envelope import off_envelope
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import tone
from rfsep.interferers.harmonics import QAM64
from rfsep.receiver.lines import harmonic
from rfsep.receiver.search_ofdm import grid_harmonics, unwrapped_phase
from rfsep.receiver.statistics import Sliced, harmonic_reference
from rfsep.receiver.sync import Sync, equaliser_size
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import PSK8, QAM16, QPSK, Constellation
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.single_carrier import SingleCarrier

RIVALS = {"QPSK": QPSK, "8-PSK": PSK8, "16-QAM": QAM16, "64-QAM": QAM64}
MOST_SYMBOLS, RIVAL_SYMBOLS = 8192, 600  # that are looked at
RIVAL_ADVANTAGE = 0.04  # nats a symbol; 16-QAM has more over QPSK from 10 dB Es/N0 up
REGULAR = 0.42  # of a pure pattern's moment. Text that is not scrambled has 0.25
EMPTY = 0.25  # a subcarrier's power; an echo 10 dB down leaves 0.47
CLEAR_SHIFT = 2.5  # standard deviations by which the right subcarriers must beat their neighbours
TIMING_LOBE = 0.6  # of M times the delay, over the bandwidth, within which tracking pulls in
RIPPLE = 1.6  # radians, of M times a subcarrier's phase; an echo 10 dB down gives QPSK 1.3
OPEN_EYE = 2.5  # standard deviations
SMOOTH_ENVELOPE = 0.4  # of the SOI's own ripple, which no interferer can take away
SKIRT_POWER, SKIRT_SHARE = 3.0, 0.15  # of the SOI's power and of the mixture's; an echo gives 2


class Identity(NamedTuple):
    objection: str = ""
    """What shows that it is not the SOI."""
    offset: float = 0.0
    """In cycles a sample: the alias of the frequency that fits better, if any."""
    delay: float = 0.0
    """In samples: likewise, of the timing."""
    equaliser: Array | None = None
    """What must also be applied, for tracking to hold that timing."""
    is_ambiguous: bool = False
    """Whether another alias fits nearly as well."""

    @property
    def is_alias(self) -> bool:
        return bool(self.offset or self.delay) or self.equaliser is not None

    def moved(self, sync: Sync) -> Sync:
        sync = replace(sync, cfo=sync.cfo + self.offset, at=sync.at + self.delay)
        return sync if self.equaliser is None else sync.equalised(self.equaliser)


def identify(waveform: Waveform, samples: Samples, found: Sliced, periods: range) -> Identity:
    """`samples` are corrected, and `found` has their symbols."""
    periods = _middle(periods, waveform)
    if (identity := true_alias(waveform, samples, found, periods)).is_alias:
        return identity
    symbols, nearest, variance = found.part(slice(periods.start, periods.stop))
    calm = variance <= 2 * np.median(variance)
    objection = (
        _subcarrier_fault(waveform, symbols)
        or _off_time(waveform, samples, periods, symbols, calm)
        or _pattern(waveform.constellation, symbols, calm)
        or _rival(waveform.constellation, _equalised(symbols, nearest)[calm])
    )
    return identity._replace(objection=objection)


def has_constant_envelope(waveform: Waveform, mixture: Samples, nearest: Samples) -> bool:
    """Whether the mixture is smoother than the SOI alone would be, as FSK is."""
    ripple = power(off_envelope(waveform.shape(nearest.ravel(), 0, len(mixture))))
    return power(off_envelope(mixture)) < SMOOTH_ENVELOPE * ripple


def is_skirt(waveform: Waveform, mixture: Samples, nearest: Samples) -> bool:
    """Whether these symbols explain far more of the mixture than the SOI would.

    The skirt or a sidelobe of a carrier outside the search carries them too, rotated by the offset.
    """
    if not isinstance(waveform, SingleCarrier):
        return False
    impulses = np.zeros(len(mixture) + 1, np.complex64)
    impulses[(np.arange(len(nearest)) * waveform.sps).astype(int)] = nearest[:, 0]
    size = fft.next_fast_len(len(impulses))
    pulse = fft.ifft(fft.fft(mixture, size) * fft.fft(impulses, size).conj()) / len(nearest)
    reach = min(2 * waveform.reach, size // 2)
    by_chance = power(mixture) * 2 * reach / len(mixture)
    explained = squared(pulse[np.arange(-reach, reach)]).sum() / waveform.sps - by_chance
    return bool(explained > max(SKIRT_POWER, SKIRT_SHARE * power(mixture)))


def true_alias(waveform: Waveform, samples: Samples, found: Sliced, periods: range) -> Identity:
    if not isinstance(waveform, Ofdm):
        return carrier_alias(waveform, samples, found, periods)
    periods = _middle(periods, waveform)
    samples = samples[periods.start * waveform.period : periods.stop * waveform.period]
    spacing = 1 / (waveform.constellation.symmetry * waveform.period)
    identity = _ofdm_alias(waveform, samples, spacing)
    timing = _ofdm_timing(waveform, found.symbols[periods.start : periods.stop])
    return timing if timing.is_alias and not identity.offset else identity


def carrier_alias(
    waveform: Waveform, samples: Samples, found: Sliced, periods: range, deviations: float = 0.0
) -> Identity:
    """Each pulse is matched best at the true frequency, however its symbols have been rotated.

    Another must be better by this many standard `deviations`.
    """
    periods = _middle(periods, waveform)
    first = waveform.sample_count(periods.start * waveform.bits_per_period)
    samples = samples[first : int(periods.stop * waveform.duration)]
    modem, rate = waveform.modem(first, len(samples)), 1 / waveform.constellation.symmetry
    weights = found.nearest[:, 0] / (found.variance[:, 0] + np.float32(0.1))
    weights = np.resize(weights[periods.start :], modem.symbol_count)

    def fits(alias: int) -> Array:
        symbols = modem.demodulate(samples * tone(-alias * rate / waveform.duration, len(samples)))
        terms = symbols * (weights * tone(-alias * rate, len(weights))).conj()
        return np.asarray((terms * np.exp(-1j * np.angle(terms.sum()))).real)

    own = fits(0)
    gains = {alias: fits(alias) - own for alias in (-1, 1)}
    best = max(gains, key=lambda alias: gains[alias].sum())
    is_better = gains[best].sum() > deviations * np.linalg.norm(gains[best])
    return Identity(offset=best * rate / waveform.duration if is_better else 0.0)


def _ofdm_alias(waveform: Ofdm, samples: Samples, spacing: float) -> Identity:
    """The nearest aliases leak between subcarriers; those a subcarrier away miss the outermost."""
    each = 1 / (waveform.fft_size * spacing)
    aliases = sorted({0, -1, 1, *(round(shift * each) for shift in range(-4, 5))}, key=abs)
    scores = []
    for alias in aliases:
        shifted = samples * tone(-alias * spacing, len(samples))
        terms = grid_harmonics(waveform, shifted)[0]
        noise = squared(terms).sum(0)
        # An echo turns the subcarriers, so each counts by its own strength.
        scores.append(np.sum(np.sqrt(squared(terms.sum(0)) + noise) - np.sqrt(2 * noise)))
    best, second = np.argsort(scores)[::-1][:2]
    if not best and scores[best] - scores[second] < CLEAR_SHIFT * np.median(noise) ** 0.5 / 2:
        return Identity(is_ambiguous=True)
    return Identity(offset=aliases[best] * spacing)


def _ofdm_timing(waveform: Ofdm, symbols: Samples) -> Identity:
    """Tracking can settle with some subcarriers a point out: under an echo, or where only the
    band's two edges are clear.
    """
    order, size = waveform.constellation.symmetry, waveform.fft_size
    terms = harmonic(symbols, squared(symbols).mean(0), waveform.constellation)
    line, noise = np.zeros(size, np.complex64), np.ones(size)
    line[waveform.bins], noise[waveform.bins] = terms.sum(0), np.linalg.norm(terms, axis=0)
    slope, frequencies, ripple = unwrapped_phase(line, noise)
    ripple = moving_average(ripple, 3) if len(ripple) else ripple
    if abs(ripple - 2 * np.pi * slope * frequencies).max(initial=0) > RIPPLE:
        angles = np.interp(np.fft.fftfreq(equaliser_size(waveform)), frequencies, ripple / order)
        return Identity(delay=slope / order, equaliser=np.exp(-1j * angles).astype("F"))
    is_beyond = abs(slope) > TIMING_LOBE * size / waveform.carriers
    return Identity(delay=slope / order if is_beyond else 0.0)


def _middle(periods: range, waveform: Waveform) -> range:
    spare = max(len(periods) - max(MOST_SYMBOLS // waveform.carriers, 4), 0) // 2
    return range(periods.start + spare, periods.stop - spare)


def _subcarrier_fault(waveform: Waveform, symbols: Samples) -> str:
    if waveform.carriers == 1:
        return ""
    powers, points = squared(symbols).mean(0), waveform.constellation
    if np.any(powers < EMPTY * (1 - 2 / len(symbols) ** 0.5)):
        return "some of its subcarriers are empty"
    units = symbols / (abs(symbols) + np.float32(1e-20))
    agreement = (units**points.symmetry * harmonic_reference(points)).real.mean(0)
    least = min(-0.6 * np.median(agreement), -3.5 / (2 * len(symbols)) ** 0.5)
    if np.any((agreement < least) & (powers < 1.6)):
        return "some of its subcarriers carry pilots, or another constellation"
    return ""


def _off_time(
    waveform: Waveform, samples: Samples, periods: range, symbols: Samples, calm: Array
) -> str:
    """A signal at another rate has a mean Mth power too, but as much between symbols as at them."""
    if not isinstance(waveform, SingleCarrier):
        return ""
    times = waveform.sps * (np.array(periods) + 0.5) + waveform.sps // 2
    between, points, errors = waveform.pulse.correlate(samples, times), waveform.constellation, []
    for values in (symbols[calm], between[calm.ravel()]):
        values = values / np.float32(power(values) ** 0.5 + 1e-20)
        moment = harmonic(values, np.ones(1, np.float32), points).sum()
        values *= np.complex64(np.exp(-1j * np.angle(moment) / points.symmetry))
        errors.append(np.minimum(squared(points.nearest(values)[1]), 1))
    worse = errors[1] - errors[0]
    is_sharp = worse.mean() > OPEN_EYE * worse.std() / len(worse) ** 0.5
    return "" if is_sharp else "its eye is closed at the symbol instants"


def _pattern(constellation: Constellation, symbols: Samples, calm: Array) -> str:
    """Data has no moments below the Mth, in its symbols or in their steps."""
    order, units = constellation.symmetry, symbols / (abs(symbols) + np.float32(1e-20))
    pure = abs(np.mean((constellation.values / (abs(constellation.values) + 1e-20)) ** order))
    coherence = min(max(abs(np.mean(units[calm] ** order)) / pure, 0.05), 1)
    for lag in range(min(5, len(units) - 1)):
        both = calm[lag:] & calm[: len(calm) - lag]
        values = (units[lag:] * units[:-lag].conj() if lag else units)[both]
        for exponent in range(1, order // 2 + 1) if len(values) > 100 else ():
            blur = coherence ** ((exponent / order) ** 2 * (2 if lag else 1))
            if abs(np.mean(values**exponent)) > max(REGULAR * blur, 4 / len(values) ** 0.5):
                return "its symbols follow a pattern, as those of FSK or of unscrambled data do"
    return ""


def _equalised(symbols: Samples, nearest: Samples) -> Samples:
    """Less what echoes add, which could make QPSK look like QAM."""
    if symbols.shape[1] > 1:
        gains = (symbols * nearest.conj()).sum(0) + 4
        return np.asarray(symbols * ((squared(nearest).sum(0) + 4) / gains))
    others = np.stack([np.roll(nearest[:, 0], lag) for lag in (-2, -1, 1, 2)])
    taps = others.conj() @ (symbols - nearest)[:, 0] / squared(nearest).sum()
    return np.asarray(symbols - (taps @ others)[:, None])


def _rival(constellation: Constellation, symbols: Samples) -> str:
    symbols = symbols[:: len(symbols) // RIVAL_SYMBOLS + 1]
    symbols = symbols / np.float32(power(symbols) ** 0.5)
    # A weak interferer is not Gaussian either, but it is the same with the errors turned.
    nearest = constellation.values[constellation.nearest(symbols)[0]]
    nearest = nearest * (np.vdot(nearest, symbols).real / np.vdot(nearest, nearest).real)
    surrogate = nearest + (symbols - nearest) * np.complex64(np.exp(0.25j * np.pi))
    own, margin = _log_likelihood(constellation, symbols), RIVAL_ADVANTAGE + 10 / len(symbols)
    for name, rival in RIVALS.items():
        if rival != constellation and constellation.symmetry % rival.symmetry == 0:
            moment = np.mean(symbols**rival.symmetry) * harmonic_reference(rival)
            turn = np.complex64(np.exp(-1j * np.angle(moment) / rival.symmetry))
            found = _log_likelihood(rival, symbols * turn)
            if found > own + margin and found > _log_likelihood(rival, surrogate * turn) + margin:
                return f"its symbols are {name}"
    return ""


def _log_likelihood(constellation: Constellation, symbols: Samples) -> float:
    """For each symbol of unit power, at whichever share of that is best taken for noise."""
    points, best = constellation.values, -np.inf
    correlation = (symbols[:, None] * points.conj()).real
    for variance in 0.6 ** np.arange(1, 12):
        gain = (1 - variance) ** 0.5
        logs = (2 * gain * correlation - gain**2 * squared(points)) / variance
        value = special.logsumexp(logs, 1).mean() - 1 / variance - np.log(variance * len(points))
        if value < best - 0.3:
            break
        best = max(best, value)
    return float(best)
