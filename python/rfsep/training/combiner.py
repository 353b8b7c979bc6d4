"""Fits the combiner of `auto` on generated emitters: python -m rfsep.training.combiner OUT.npz.

Fit it again after any change to what joint detection or the shipped networks give.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfsep.arrays import Array, Floats
from rfsep.emitters.families import generate
from rfsep.emitters.parts import gain, normalised, white_noise
from rfsep.interferers.base import LONGEST_MARGIN
from rfsep.separators import open_separator
from rfsep.separators.auto import Auto
from rfsep.separators.base import Place
from rfsep.separators.combiner import Opinions, inputs, perceptron
from rfsep.threads import core_count, serial_blas
from rfsep.training.waveforms import random_waveform
from rfsep.waveforms import FRAME, Waveform, get_waveform
from rfsep.waveforms.noise import expected_ber

FAMILIES = (
    *("psk", "psk", "oqpsk", "qam", "gmsk", "fsk", "dsss", "uplink", "any"),
    *("wifi", "wifi", "wifi", "lte", "lte", "nr", "nr", "broadcast", "broadcast"),
)
SINRS_DB = -30, -24, -18, -12, -6, 0, 6  # each is moved by up to 3 dB
SHARE_FRAMES = 0.15
HIDDEN = 32, 16
BITS = 4  # of a block that are learnt from together
KEPT = 1200  # such groups from each scene
SLIGHT = 5e-4  # a BER under which a scene counts for no more
BATCH = 2048
JITTER = 0.1  # added to the features, or it would learn to know each scene by its overall figures


class Scene(NamedTuple):
    opinions: Opinions
    waveform: Waveform
    bits: Array
    scored: slice


def scenes(seed: int) -> Iterator[Scene]:
    """One emitter at falling strength, until it can no longer be found."""
    rng = np.random.default_rng([seed, 7])
    waveform = random_waveform(rng) if seed % 3 == 2 else get_waveform(("qpsk", "ofdm")[seed % 3])
    auto = open_separator("auto", waveform, "cpu")
    assert isinstance(auto, Auto)
    start = 0 if rng.random() < SHARE_FRAMES else LONGEST_MARGIN // auto.stride * auto.stride
    stop = start + FRAME
    count, ends = stop + start, waveform.bit_count(auto.context) * bool(start)
    other = normalised(generate(str(rng.choice(FAMILIES)), rng, rng, count))
    noise_db, misses = rng.choice([-20, -20, -60, rng.uniform(-30, -5)]), 0
    for sinr_db in SINRS_DB + rng.uniform(-3, 3, len(SINRS_DB)):
        bits = rng.integers(2, size=waveform.bit_count(count + FRAME))
        mixture = waveform.modulate(bits)[:count] + gain(noise_db) * white_noise(rng, count)
        mixture = (mixture + gain(-sinr_db) * other).astype(np.complex64)
        window = mixture[start:stop]
        memory = auto.observe(window, start, None)
        place = Place(start, mixture[:start], mixture[stop:], memory, is_frame=not start)
        if opinions := auto.opinions(window, place):
            sent = bits[waveform.bit_count(start) :][: len(opinions.joint)]
            yield Scene(opinions, waveform, sent, slice(ends, len(sent) - ends))
        elif not memory.structure and (misses := misses + 1) == 2:
            return


def examples(scene: Scene, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Features, the terms with the sign that makes a positive one right, and weights.

    Scores are logarithmic, so a scene counts by the inverse of the errors that are expected of it.
    Its true errors must not enter into that, or the LLRs would lose their calibration.
    """
    features, terms = inputs(scene.opinions, scene.waveform)
    size = terms.shape[2]
    blocks = rng.integers(-(-scene.scored.start // size), scene.scored.stop // size, KEPT)
    chosen = blocks[:, None] * size + rng.integers(size, size=(KEPT, BITS))
    signed = terms.reshape(len(terms), -1)[:, chosen] * (2 * scene.bits[chosen] - 1).astype("f")
    expected = min(expected_ber(llr[scene.scored]) for llr in scene.opinions[:3])
    weights = np.full(KEPT, 1 / (expected + SLIGHT), np.float32)
    return features[blocks], signed.swapaxes(0, 1), weights


def _examples_of(seed: int) -> list[tuple[Floats, Floats, Floats]]:
    with serial_blas():
        return [examples(scene, np.random.default_rng(seed)) for scene in scenes(seed)]


def fit(features: Tensor, terms: Tensor, weights: Tensor, steps: int) -> list[Floats]:
    """The layers that minimise the weighted cross-entropy."""
    torch.manual_seed(0)
    sizes = features.shape[1], *HIDDEN, terms.shape[1]
    layers = [torch.randn(rows + 1, columns) / rows**0.5 for rows, columns in pairwise(sizes)]
    layers[-1].zero_()
    optimiser = torch.optim.AdamW([layer.requires_grad_() for layer in layers], weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.05)
    for _ in range(steps):
        rows = torch.randint(len(features), (BATCH,))
        jittered = features[rows] + JITTER * torch.randn(BATCH, sizes[0])
        llr = (perceptron(jittered, layers)[..., None] * terms[rows]).sum(1)
        optimiser.zero_grad()
        (functional.softplus(-llr).mean(1) * weights[rows]).mean().backward()
        torch.nn.utils.clip_grad_norm_(layers, 1.0)
        optimiser.step()
        schedule.step()
    return [layer.detach().numpy() for layer in layers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out")
    parser.add_argument("--emitters", type=int, default=1200)
    parser.add_argument("--steps", type=int, default=12_000)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(core_count()) as pool:
        found = chain.from_iterable(pool.map(_examples_of, range(arguments.emitters)))
        features, terms, weights = (
            torch.from_numpy(np.concatenate(part)) for part in zip(*found, strict=True)
        )
    np.savez(arguments.out, *fit(features, terms, weights, arguments.steps))


if __name__ == "__main__":
    main()
