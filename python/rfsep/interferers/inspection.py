"""What the strongest signal in a capture is, from a few stretches of it."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from rfsep.arrays import SILENT, Array, Samples, decibels, power, scrubbed, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.estimation import block_sums
from rfsep.dsp.filters import moving_average, spectral_density
from rfsep.errors import RfsepError
from rfsep.interferers.features import autocorrelation, evened, occupancy
from rfsep.interferers.ofdm.guesses import idle_ofdm
from rfsep.interferers.ofdm.resource_grid import NOISE_LIKE
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.single_carrier import CarrierStructure
from rfsep.interferers.survey import SHORTEST, Finding, survey
from rfsep.recordings import Recording

STRETCH, STRETCHES, SURVEYS = 1 << 16, 32, 6  # the loudest of the stretches are surveyed
BLOCK = 256  # samples, in which the signal is on or off
ON = 0.05  # of its usual power while it is on; the same share marks the edges of its band
CONSTANT, EXACTLY_CONSTANT = 1.15, 1.03  # kurtosis; MSK is also offset QPSK, but only it is exact
OFDM, CARRIER, REPEATING, ENVELOPE = "OFDM", "single carrier", "repeating", "constant envelope"


@dataclass(frozen=True)
class Inspection:
    """Frequencies are in cycles a sample, and lengths in samples. None is for what it lacks."""

    kind: str
    centre: float
    bandwidth: float
    duty: float
    snr_db: float | None = None
    constellation: str | None = None
    symbol_rate: float | None = None
    fft_size: float | None = None
    prefix: float | None = None
    period: float | None = None


def stretches(recording: Recording) -> list[Samples]:
    """Spread along it, the loudest first."""
    recording.require(SHORTEST)
    starts = [
        (part, start)
        for part in recording.parts
        for start in range(0, part.length - SHORTEST + 1, STRETCH)
    ]
    chosen = starts[:: -(-len(starts) // STRETCHES)]
    read = (scrubbed(part.read(at, min(STRETCH, part.length - at)))[0] for part, at in chosen)
    heard = (one for one in read if power(one) > SILENT)
    found = sorted(heard, key=lambda one: -len(one) * power(one))
    if not found:
        raise RfsepError(f"{recording.name} holds only zeros, wherever it was looked at")
    return found


def _usual(levels: Array) -> float:
    """The level at which most of the energy comes."""
    return float(np.sum(levels**2) / np.sum(levels))


def inspect(pieces: list[Samples]) -> Inspection:
    scale = np.float32(10 / power(pieces[0]) ** 0.5)  # the models' least noise is then 45 dB down
    pieces = [one * scale for one in pieces]
    energy = squared(np.concatenate(pieces))
    levels, fourth = (block_sums(one.astype(float), BLOCK) / BLOCK for one in (energy, energy**2))
    on = levels > ON * _usual(levels)
    kurtosis = float(np.median(fourth[on] / levels[on] ** 2))

    frequencies, density = spectral_density(np.concatenate(pieces), 1024)
    density = moving_average(density, 5, mode="wrap")
    low, *_, high = np.repeat(frequencies[density > ON * _usual(density)], 2).tolist()
    plain = Inspection(NOISE_LIKE, (low + high) / 2, high - low + 1 / 1024, float(on.mean()))

    silence = Spectrogram.steady(np.zeros(1), np.zeros(1))
    findings = [found for one in pieces[:SURVEYS] if (found := survey(one, silence))]
    if kurtosis > EXACTLY_CONSTANT and 2 * len(findings) >= min(len(pieces), SURVEYS):
        named = _with_finding(plain, findings)
        return _with_numerology(named, pieces[0]) if named.kind == REPEATING else named
    if kurtosis < CONSTANT:  # noise of power N adds 2 N to the kurtosis
        return replace(plain, kind=ENVELOPE, snr_db=decibels(2 / max(kurtosis - 1, 1e-6)))
    return plain


def _with_finding(plain: Inspection, findings: list[Finding]) -> Inspection:
    """The commonest kind's finding of median period."""
    kind = Counter(type(one.structure) for one in findings).most_common(1)[0][0]
    alike = [one for one in findings if type(one.structure) is kind]
    structure, constellation, snr_db = sorted(alike, key=lambda one: one.structure.period)[
        len(alike) // 2
    ]
    found = replace(plain, snr_db=snr_db, constellation=constellation or None)
    if isinstance(structure, OfdmStructure):
        return replace(found, kind=OFDM, fft_size=structure.useful, prefix=structure.prefix)
    if isinstance(structure, CarrierStructure):
        return replace(found, kind=CARRIER, symbol_rate=1 / structure.period)
    return replace(found, kind=REPEATING, period=structure.period)


def _with_numerology(repeating: Inspection, samples: Samples) -> Inspection:
    """An idle cell is OFDM, though it is its repetition that can be taken away."""
    band = occupancy(even := evened(samples))
    if found := idle_ofdm(even, band, autocorrelation(even, band)[0]):
        return replace(repeating, kind=OFDM, fft_size=found.useful, prefix=found.prefix)
    return repeating
