"""The wanted signals that a network for any band is trained on."""

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Array, Samples
from rfsep.dsp.filters import filtered, smoothed
from rfsep.dsp.tones import frequency_modulate, tone
from rfsep.emitters.parts import bursts, held, log_uniform, normalised, qam, white_noise
from rfsep.waveforms.band import NARROWEST, Band
from rfsep.waveforms.single_carrier import raised_cosine

TYPICAL_BAND = Band(1 / 8)  # what the network is validated on
SHARE_BURSTS, SHARE_NOISY, SHARE_IDLE = 0.2, 0.25, 0.3


def random_band(rng: Generator) -> Band:
    return Band(
        log_uniform(rng, 0.08, 0.2) if rng.random() < 0.6 else log_uniform(rng, NARROWEST, 0.35)
    )


def _with_idling(rng: Generator, symbols: Array) -> Array:
    """Preambles and frequency-correction bursts repeat a symbol or two, which makes tones."""
    if rng.random() < SHARE_IDLE:
        length = int(log_uniform(rng, 30, 200))
        run = symbols[rng.integers(max(len(symbols) - length // 2, 1)) :][:length]
        run[:] = np.resize(run[: rng.choice([1, 1, 2])], len(run))
    return symbols


def _modulated(rng: Generator, width: float, count: int) -> Array:
    kind, noise = rng.random(), white_noise(rng, count)
    if kind < 0.5:  # FSK, whose band is Carson's
        index, levels = log_uniform(rng, 0.4, 1.5), rng.choice([2, 2, 2, 4])
        sps = (0.45 + index * (levels - 1)) / width
        symbols = rng.integers(levels, size=int(count / sps) + 1) - (levels - 1) / 2
        keyed = held(_with_idling(rng, symbols) * index / sps, sps, count)
        return frequency_modulate(smoothed(keyed, log_uniform(rng, 0.28, 1) / sps))
    if kind < 0.75:
        rolloff = rng.uniform(0.2, 0.6)
        sps, train = (1 + rolloff) / width, np.zeros(count, np.complex64)
        symbols = _with_idling(rng, qam(rng, rng.choice([2, 2, 4]), (int(count / sps),)))
        train[(sps * np.arange(len(symbols))).astype(int)] = symbols.real if kind < 0.6 else symbols
        return filtered(train, lambda f: np.sqrt(raised_cosine(f * sps, rolloff)))
    if kind < 0.8:  # on-off keying
        keyed = held(rng.integers(2, size=count), 4 / width, count)
        return smoothed(keyed + 0.01j, width / 3)
    noise = filtered(noise, lambda f: abs(f) < width / 2)
    if kind < 0.87:  # AM or narrow FM, whose sidebands are far below its carrier
        message = normalised(noise).real * log_uniform(rng, 0.2, 1)
        return np.asarray(1 + 0j + message if kind < 0.83 else np.exp(1j * message))
    return noise


def wanted(band: Band, rng: Generator, count: int) -> Samples:
    """A digital or analogue signal, of unit power while it is on, in some or all of the band."""
    share = min(log_uniform(rng, 0.3, 1.5), 1)
    signal = normalised(_modulated(rng, band.width * share, count))
    signal = signal * tone(rng.uniform(-0.3, 0.3) * band.width * (1 - share), count, rng.random())
    if rng.random() < SHARE_BURSTS:
        on = log_uniform(rng, 600, 5000)
        signal = signal * (bursts(rng, on, on * log_uniform(rng, 0.05, 1), 0.3, count) > 0)
    if rng.random() < SHARE_NOISY:
        signal = signal + white_noise(rng, count) * 10 ** rng.uniform(-1, -0.2)
    return band.low_passed(signal.astype(np.complex64))
