"""In white noise the matched filter is the best receiver, which a network only comes near."""

import numpy as np

from rfsep.arrays import NUMPY, Samples, as_complex, power, squared
from rfsep.separators.base import Separation
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import error_probability

KURTOSIS = 1.55, 2.3  # of what is left: noise has about 2, a constant envelope 1, bursts more
ROUNDS = 4  # of expectation maximisation, for the noise's variance
RIPPLE = 1.08  # of the noise in any eighth of the subcarriers, over its mean
BENEFIT = 1.05  # the network must expect this many times fewer errors


def in_white_noise(
    mixture: Samples, network: Separation, waveform: Waveform, start: int
) -> Separation | None:
    """The matched filter's result for one window, if the network has found nothing to remove."""
    assert network.llr is not None
    inner = slice(waveform.reach, mixture.shape[1] - waveform.reach)
    left = squared((mixture - network.estimate)[0, inner]).astype(float)
    if not (left.any() and network.llr.size):
        return None
    if not KURTOSIS[0] < np.mean(left**2) / left.mean() ** 2 < KURTOSIS[1]:
        return None
    symbols, constellation = waveform.matched_filter(mixture, start), waveform.constellation
    variance = power(symbols - as_complex(constellation.soft_symbols(network.llr, NUMPY))) + 1e-6
    for _ in range(ROUNDS):
        weight = np.full(symbols.shape, 1 / variance, np.float32)
        probabilities = constellation.posterior(symbols * weight, weight, NUMPY)
        mean, doubt = constellation.moments(probabilities, NUMPY)
        variance = power(symbols - mean) + float(doubt.mean()) + 1e-6
    llr = waveform.coherent.llr(symbols, variance)
    if waveform.carriers > 1:  # with so many symbols, the noise's colour can be measured
        each = (squared(symbols - mean) + doubt).reshape(-1, waveform.carriers).mean(0)
        eighths = np.array_split(each, min(8, len(each)))
        is_white = max(part.mean() for part in eighths) < RIPPLE * variance
    else:
        is_white = error_probability(llr).mean() < BENEFIT * error_probability(network.llr).mean()
    if not is_white:
        return None
    soft = as_complex(constellation.soft_symbols(llr, NUMPY))
    return Separation(waveform.shape(soft, start, mixture.shape[1]), llr)
