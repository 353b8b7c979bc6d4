"""The loop that passes beliefs between the SOI's model and the interferer's."""

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, squared
from rfsep.detection.belief import Belief, Model, Spectrogram
from rfsep.detection.sequence import search
from rfsep.detection.soi_models import SoiModel
from rfsep.dsp.estimation import block_sums
from rfsep.dsp.filters import moving_average, spectral_density

BINS = 256  # of the mixture's spectrum
MOST_ITERATIONS = 16
SETTLED = 1e-5  # the SOI's mean posterior variance: about one error in 400,000 bits
PROGRESS = 0.95  # the doubt must fall to this share of its least, in PATIENCE iterations
PATIENCE = 3
HOPELESS_SNR = 0.1  # in the SOI's band: under -10 dB, its symbols would tell nothing
SEARCH_AFTER = 4  # iterations, which the models need to learn their pulses
TRUSTED = 7.0  # nats: a search that had to drop paths nearer than this may have lost the true one
UNTRUSTED_LLR = 3.0  # the most that is claimed then


def first_belief(mixture: Samples, soi: SoiModel) -> Belief:
    """What can be told of the SOI while the interferer is taken for Gaussian noise."""
    frequencies, total = spectral_density(mixture, BINS, 64)
    density, total = soi.waveform.spectrum(frequencies), moving_average(total, 5, mode="wrap")
    noise = np.maximum(total - density, 0.1 * total) + 1e-3
    if np.sum(density**2 / noise) < HOPELESS_SNR * density.sum():
        return Belief(np.zeros_like(mixture), Spectrogram.steady(density, frequencies))
    return soi.update(mixture, Spectrogram.steady(noise, frequencies))


def iterate(mixture: Samples, soi: SoiModel, interferer: Model, belief: Belief, judged: slice, most: int = 0) -> Belief:
    """Until the `judged` periods of the SOI are certain, or get no better.

    `belief` is the SOI's to start from. The interferer's last is returned.
    """
    doubts = [np.inf] * PATIENCE
    for _ in range(most or MOST_ITERATIONS):
        interference = interferer.update(mixture - belief.mean, belief.variance)
        belief = soi.update(mixture - interference.mean, interference.variance)
        doubts.append(float(soi.doubt[judged].mean()))
        if doubts[-1] < SETTLED or min(doubts[-PATIENCE:]) > PROGRESS * min(doubts[:-PATIENCE]):
            break
    soi.trace = doubts[3:]
    return interference


def detect(mixture: Samples, soi: SoiModel, interferer: Model, belief: Belief, judged: slice) -> tuple[Floats, Belief]:
    """The LLRs of every symbol that the SOI's modem has, and the interferer's last belief."""
    searchable = soi.is_pulse_train and interferer.is_pulse_train
    interference = iterate(mixture, soi, interferer, belief, judged, SEARCH_AFTER * searchable)
    if not searchable:
        return soi.llr(), interference
    residual = mixture - soi.estimate(hard=True) - interferer.estimate(hard=True)
    size = max(round(soi.waveform.duration), 16)
    levels = moving_average(block_sums(squared(residual), size), 2)[judged_blocks(soi, judged, size)] / size
    noise = float(np.percentile(levels, 20)) * 1.2
    if levels.max() < MISFIT * noise and soi.doubt[judged].mean() < SETTLED:
        return soi.llr(), interference
    found = search([soi.pulse_train(residual), interferer.pulse_train(residual)], noise * NOISE)
    if found is None:
        return soi.llr(), interference
    probabilities, trust = found
    trusted = (trust > TRUSTED).repeat(soi.waveform.bits_per_symbol)
    soi.trust = trusted.mean()
    llr = soi.waveform.constellation.bit_llr(probabilities, NUMPY)
    return np.where(trusted, llr, soi.llr().clip(-UNTRUSTED_LLR, UNTRUSTED_LLR)), interference

MISFIT=2.5
NOISE=1.5
def judged_blocks(soi, judged, size):
    a,b=soi.modem.edges[judged][[0,-1]]
    return slice(int(a)//size,int(b)//size)
