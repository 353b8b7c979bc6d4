"""A single carrier's symbol rate, frequency and constellation, from its spectral lines."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from rfsep.arrays import Samples, kurtosis, squared
from rfsep.dsp.estimation import line_frequency
from rfsep.dsp.tones import phasor, tone
from rfsep.interferers.base import CLEAR, Modulation
from rfsep.interferers.carrier_blind import BlindEqualiser, Equalised, correlation, phase_of
from rfsep.interferers.features import Occupancy, spectral_lines
from rfsep.interferers.harmonics import ring_weights, unit_power
from rfsep.interferers.single_carrier import COMPLEX, CarrierStructure, advantage
from rfsep.waveforms.constellation import Constellation

SPS = 1.9, 68
LINE = 22.0  # a spectral line's power over its surroundings'; chance: once in 100,000 surveys
KEYED = 14.0  # the same for the carrier's line in the symbols' Mth power; chance: once in 100
RANDOM, OVERLAID = 0.12, 0.5  # the most that data correlates with itself: alone, and with the SOI
SHAPED = 1.35  # the least kurtosis of shaped pulses with so much of the SOI on them
FIRMLY_KEYED = 0.008  # that line's share of the power, where the symbols correlate


def _carrier(sps: float, carrier: float, constellation: str, band: Occupancy) -> CarrierStructure:
    edge = max(band.high - carrier, carrier - band.low)
    return CarrierStructure(sps, carrier, constellation, edge * sps)


def carrier_guesses(samples: Samples, band: Occupancy) -> Iterator[Modulation]:
    yield from _real_guess(samples, band)
    spectrum, contrast = spectral_lines(squared(samples).astype(np.complex64))
    bins = np.arange(int(len(spectrum) / SPS[1]), len(spectrum) // 2 + 1)
    # A pulse's band is from one to two times its symbol rate, and echoes narrow that.
    bins = bins[(contrast[bins] > LINE) & (bins > 0.4 * band.share * len(spectrum))]
    if not len(bins):
        return
    sps = 1 / abs(line_frequency(spectrum, bins[squared(spectrum[bins]).argmax()]))
    guess = _carrier(sps, band.centre, "QPSK", band)
    equalised = BlindEqualiser(
        guess.lattice(len(samples)).take(samples), guess.aliases
    ).constant_modulus()
    # Samples of FM correlate. So do data with a narrow SOI on them, but those have a clear line.
    correlated = correlation(equalised.symbols)
    if correlated > (OVERLAID if kurtosis(samples) > SHAPED else RANDOM):
        return
    needed = KEYED if correlated < RANDOM else max(2 * KEYED, FIRMLY_KEYED * len(equalised.symbols))
    trials = []
    for name, points in COMPLEX.items():
        if _keying(equalised, points) < needed:
            continue
        cycles = phase_of(equalised, points)
        fit = advantage(equalised.symbols * phasor(-cycles), points, equalised.level**2)[0]
        trials.append((fit, name, band.centre + (cycles[-1] - cycles[0]) / len(samples)))
    fit, name, carrier = max(trials, default=(0.0, "", 0.0))
    if fit > CLEAR / 4:
        yield _carrier(sps, carrier, name, band)


def _keying(equalised: Equalised, points: Constellation) -> float:
    """The carrier's line, over the mean. FM too fits a ring of points, but favours none of them."""
    symbols, radius = equalised.symbols, abs(equalised.symbols)
    lines = squared(
        fft.fft(unit_power(symbols, radius, points.symmetry) * ring_weights(points, radius))
    )
    return float(lines.max() / (lines.mean() + 1e-30))


def _real_guess(samples: Samples, band: Occupancy) -> Iterator[Modulation]:
    centred = samples * tone(-band.centre, len(samples))
    spectrum, contrast = spectral_lines(centred * centred)
    strength = squared(spectrum) * (contrast > LINE)
    first = int(strength.argmax())
    apart = abs(
        (np.arange(len(strength)) - first + len(strength) / 2) % len(strength) - len(strength) / 2
    )
    others = strength * (apart > max(1 / SPS[1], 0.4 * band.share) * len(strength))
    if not others[second := int(others.argmax())]:
        return
    twice, other = (line_frequency(spectrum, peak) for peak in (first, second))
    # BPSK's strongest line is in the middle of its band. Offset QPSK's two stand to either side.
    is_offset = abs(twice + other) < 0.5 * abs(twice - other)
    sps, carrier = 1 / abs(twice - other), band.centre + twice / 2
    yield _carrier(sps, carrier, "offset QPSK" if is_offset else "BPSK", band)
