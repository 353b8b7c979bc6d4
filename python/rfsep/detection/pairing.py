"""The loop that passes beliefs between the SOI's model and the interferer's."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from rfsep.arrays import NUMPY, Array, Floats, Samples, percentile, squared
from rfsep.detection.belief import Belief, InterfererModel, Spectrogram
from rfsep.detection.sequence import PulseTrainModel, search
from rfsep.detection.soi_models import SingleCarrierSoi, SoiModel
from rfsep.dsp.filters import moving_average, spectral_density

BINS = 256  # of the mixture's spectrum
HOPELESS_SNR = 0.1  # in the SOI's band: under -10 dB, its symbols would tell nothing
MOST_ITERATIONS = 14
SETTLED = 1e-5  # the SOI's mean posterior variance: about one error in 400,000 bits
PROGRESS, PATIENCE = 0.92, 2  # the doubt must fall to this share in this many iterations
RESOLVED = 3.0  # times the noise floor: an interferer known to within this has been decoded

PROMPT, DOUBTFUL = 3, 2e-3  # a doubt below this after so few iterations was not talked into

SEARCH_AFTER = 4  # iterations, which the models need to learn their pulses
MISFIT = 3.0  # times the usual residual, over two symbols, that calls for a search
SURE_MISFIT = 8.0  # and where the SOI was certain at once
SEARCH_NOISE = 1.6  # times the residual's 30th percentile; it is neither white nor steady
LEEWAY = 2.5  # times that noise, up to which the search's margins are taken as they are
TRUSTED = 7.0  # nats: a search that had to drop paths nearer than this may have lost the true one


class Detection(NamedTuple):
    llr: Floats
    """Of every symbol that the SOI's modem has."""
    cleaned: Samples
    """The mixture less the interferer, with nothing of the SOI's own estimate in it."""
    unresolved: Floats
    """For each period, from 0 where the interferer has been decoded to 1 where it has not."""


def first_belief(mixture: Samples, soi: SoiModel) -> Belief:
    """What can be told of the SOI while the interferer is taken for Gaussian noise."""
    frequencies, total = spectral_density(mixture, BINS, 64)
    density, total = soi.waveform.spectrum(frequencies), moving_average(total, 5, mode="wrap")
    noise = np.maximum(total - density, 0.1 * total) + 1e-3
    if np.sum(density**2 / noise) < HOPELESS_SNR * density.sum():
        return Belief(np.zeros_like(mixture), Spectrogram.steady(density, frequencies))
    return soi.update(mixture, Spectrogram.steady(noise, frequencies))


def detect(
    mixture: Samples, soi: SoiModel, interferer: InterfererModel, belief: Belief, judged: slice
) -> Detection:
    """Iterates from the SOI's `belief`, until its `judged` periods are certain or get no better."""
    searchable = isinstance(soi, PulseTrainModel) and isinstance(interferer, PulseTrainModel)
    observed, model, near = mixture, interferer, None
    if isinstance(soi, SingleCarrierSoi) and (near := interferer.near_soi()):
        # Both models then work at the rate of the SOI's band.
        observed, model = near.lattice.take(mixture - near.fixed), near.rest
        belief = belief._replace(mean=near.lattice.take(belief.mean))
        soi.move_to(near.lattice)
    doubts, history = [np.inf] * PATIENCE, [soi.probabilities] if soi.probabilities.size else []
    for _ in range(SEARCH_AFTER if searchable else MOST_ITERATIONS):
        interference = model.update(observed - belief.mean, belief.variance)
        belief = soi.update(observed - interference.mean, interference.variance)
        history.append(soi.probabilities)
        doubts.append(float(soi.doubt[judged].mean()))
        if doubts[-1] < SETTLED or min(doubts[-PATIENCE:]) > PROGRESS * min(doubts[:-PATIENCE]):
            break

    # Where the interferer has not been decoded, the two models may only have talked each other
    # into certainty. There, every iteration's opinion counts.
    constellation = soi.waveform.constellation
    share = np.maximum(1 - RESOLVED * model.floor / soi.at_symbols(interference.variance), 0)
    average = sum(history[1:], history[0]) / len(history)
    share *= len(doubts) - PATIENCE > PROMPT or doubts[-1] > DOUBTFUL
    probabilities = soi.final_probabilities()
    probabilities = probabilities + share * (average - probabilities)
    if searchable:
        is_sure = len(doubts) == PATIENCE + 1 and doubts[-1] < SETTLED
        misfit = SURE_MISFIT if is_sure else MISFIT * (doubts[-1] < SETTLED)
        probabilities = _searched(mixture, soi, interferer, judged, misfit, probabilities, average)
    llr = constellation.bit_llr(probabilities, NUMPY)
    removed = near.fixed + near.lattice.give(interference.mean) if near else interference.mean
    cleaned = mixture - removed
    if (impulses := interferer.impulses) is not None:
        # An LLR is 4 unit^2 over the noise variance, to which this adds.
        added = soi.impulse_noise(impulses).repeat(soi.waveform.bits_per_period)
        llr /= 1 + abs(llr) * added * np.float32(0.25 / constellation.unit**2)
        cleaned += impulses
    return Detection(llr, cleaned, share.reshape(soi.modem.periods, -1).mean(1))


def _searched(
    mixture: Samples,
    soi: SoiModel,
    interferer: InterfererModel,
    judged: slice,
    misfit: float,
    latest: Floats,
    average: Floats,
) -> Floats:
    """The SOI's probabilities from a sequence search, if the residual reaches that `misfit`."""
    assert isinstance(soi, PulseTrainModel) and isinstance(interferer, PulseTrainModel)
    residual = mixture - soi.waveform_of(soi.labels) - interferer.waveform_of(interferer.labels)
    levels = _noise_levels(residual, soi)
    quiet = float(percentile(levels[judged], 30)) + 1e-4
    if levels[judged].max() < misfit * quiet:
        return latest
    noise = SEARCH_NOISE * quiet
    if (
        found := search([soi.pulse_train(residual), interferer.pulse_train(residual)], noise)
    ) is None:
        return average

    # The search's margins hold only where what it leaves is as weak as it was told.
    soi_labels, interferer_labels = found.labels
    levels = _noise_levels(
        mixture - soi.waveform_of(soi_labels) - interferer.waveform_of(interferer_labels), soi
    )
    temperature = np.maximum(ndimage.maximum_filter1d(levels, 5) / (LEEWAY * noise), 1) ** 2
    likelihoods = np.exp(-found.margins / temperature)
    trusted = found.margins.max(0) > TRUSTED * temperature
    return np.where(trusted, likelihoods / likelihoods.sum(0), average).astype(np.float32)


def _noise_levels(residual: Samples, soi: SoiModel) -> Array:
    """Around each symbol: the residual's density over the full band, or in the SOI's if more."""
    edges = soi.modem.edges.clip(0, len(residual) - 1).astype(int)
    overall = np.add.reduceat(squared(residual), edges[:-1]) / soi.waveform.duration
    in_band = squared(soi.modem.demodulate(residual)) / soi.waveform.noise_gain
    span = max(round(32 / soi.waveform.duration), 2)
    return np.maximum(moving_average(overall, span), 0.7 * moving_average(in_band, 9))
