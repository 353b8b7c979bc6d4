"""The shipped combiner, on opinions whose truth is known, and the script that fits it."""

import numpy as np
import torch

from rfsep.separators.combiner import Opinions, combined, perceptron
from rfsep.training import combiner as training
from rfsep.waveforms import get_waveform

QPSK, BITS = get_waveform("qpsk"), 5120


def honest(rng, signs, snr):
    """The LLRs of bits in Gaussian noise."""
    return (2 * snr * signs + 2 * np.sqrt(snr) * rng.standard_normal(BITS)).astype(np.float32)


def opinions(joint, after, plain):
    return Opinions(joint, after, plain, np.full(BITS // 2, 0.3, np.float32), 0.5, 1.0, True)


def test_each_stretch_comes_from_the_opinion_that_is_good_there(rng):
    signs, is_pause = rng.choice([-1, 1], BITS), np.arange(BITS) % 400 < 60
    joint = honest(rng, signs, np.where(is_pause, 0.5, 8))
    plain = honest(rng, signs, np.where(is_pause, 15, 0.2))
    wrong = combined(opinions(joint, joint, plain), QPSK) * signs < 0
    assert wrong.mean() < 0.01 < np.mean(joint * signs < 0) / 2


def test_joint_detection_that_is_sure_and_wrong_loses_to_the_network(rng):
    signs = rng.choice([-1, 1], BITS)
    joint, plain = honest(rng, rng.choice([-1, 1], BITS), 5), honest(rng, signs, 10)
    assert np.mean(combined(opinions(joint, joint, plain), QPSK) * signs < 0) < 0.01


def test_fitting_learns_from_generated_scenes(rng):
    found = [training.examples(scene, rng) for scene in training.scenes(1)]
    features, terms, weights = (
        torch.from_numpy(np.concatenate(p)) for p in zip(*found, strict=True)
    )
    layers = training.fit(features, terms, weights, steps=40)
    llr = np.einsum("bt,bti->bi", perceptron(features.numpy(), layers), terms.numpy())
    assert np.mean(llr < 0) < np.mean(terms.numpy()[:, 2] <= 0)  # the network alone
