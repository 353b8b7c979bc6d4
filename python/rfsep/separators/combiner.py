"""Makes one set of LLRs from three opinions: joint detection's, and a network's on two inputs.

None is best everywhere, and joint detection can be sure and wrong. What gives that away is how
sure each is nearby, and how much they contradict each other. A small perceptron reads those
figures and weights the opinions, a few bits at a time. rfsep/training/combiner.py fits it.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import Floats
from rfsep.dsp.filters import moving_average
from rfsep.separators.catalogue import MODELS
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import error_probability, expected_ber

WEIGHTS = MODELS / "combiner.npz"
SHORTEST_BLOCK = 32  # samples that share their weights
SPANS = 5, 25, 125  # blocks over which the figures are also averaged
KNEE = 4.0  # the LLR at which the cautious form of an opinion saturates
LARGEST_LLR = 30.0
HOPELESS = 0.4  # an expected BER
CAUTION = 2.0  # the most by which the LLRs of joint detection are too small
SURER = 0.7  # nats by which the result may be surer than that and `plain`: half the errors
UNRESOLVED_SURER = 15.0  # and more where `joint` is only a cautious average
# Under this doubt the SOI is far the stronger. The interferer's model then hides its rare errors,
# which nothing else shows, so the result may be only so many nats surer than `plain`.
ON_TOP, ON_TOP_SURER = 0.03, 1.5


class Opinions(NamedTuple):
    joint: Floats
    after: Floats
    """The network's, on the mixture less the interferer."""
    plain: Floats
    """And on the mixture itself. Zeros, where it is known to be no rival."""
    unresolved: Floats
    """For each period, from 0 where the interferer has been decoded to 1 where it has not."""
    first_doubt: float
    clarity: float
    is_ofdm: bool
    """Whether the interferer is."""


def inputs(opinions: Opinions, waveform: Waveform) -> tuple[Floats, Floats]:
    """The perceptron's `[blocks, features]`, and what it weights: `[terms, blocks, bits]`."""
    periods = math.ceil(SHORTEST_BLOCK / waveform.duration)
    bits, count = periods * waveform.bits_per_period, len(opinions.joint)
    llr = np.stack(opinions[:3]).clip(-LARGEST_LLR, LARGEST_LLR)
    llr = np.pad(llr, ((0, 0), (0, -count % bits)), "edge").reshape(3, -1, bits)
    unresolved = np.pad(opinions.unresolved, (0, -len(opinions.unresolved) % periods), "edge")

    # What each pair agrees on, and how strongly it disagrees: the weaker claim of the two.
    others, ones = np.roll(llr, 1, 0), np.full(bits, 1 / bits, np.float32)
    weaker, differ = np.minimum(abs(llr), abs(others)), llr * others < 0
    agreed, contradiction = np.copysign(weaker, llr) * ~differ, weaker.clip(max=KNEE) * differ
    local = np.vstack([error_probability(llr) @ ones, contradiction @ ones])
    local = np.vstack([local, unresolved.reshape(-1, periods).mean(1)], dtype=np.float32)
    spans = [local, *(abs(moving_average(local, span, mode="reflect")) for span in SPANS)]
    overall = [
        *local.mean(1),
        opinions.first_doubt,
        abs(1 - opinions.first_doubt),
        opinions.clarity**4,
        bits / 100,
        waveform.constellation.unit**4,
        opinions.is_ofdm,
        waveform.carriers > 1,
    ]
    spans.append(np.array(overall, np.float32)[:, None].repeat(local.shape[1], 1))
    features = np.log(np.vstack(spans) + np.float32(1e-5)) / 4 + 1
    return features.T, np.vstack([llr, KNEE * np.tanh(llr / KNEE), agreed])


def perceptron(features: Any, layers: Sequence[Any]) -> Any:
    """For NumPy or PyTorch. The last row of each layer is its bias."""
    for layer in layers[:-1]:
        features = (features @ layer[:-1] + layer[-1]).clip(min=0)
    return features @ layers[-1][:-1] + layers[-1][-1]


@cache
def _shipped_layers() -> list[Floats]:
    with np.load(WEIGHTS) as stored:
        return list(stored.values())


def combined(opinions: Opinions, waveform: Waveform) -> Floats:
    # A model that explains nothing, such as OFDM for DSSS, leaves what misleads the network.
    if expected_ber(opinions.joint) > max(HOPELESS, expected_ber(opinions.plain)):
        return opinions.plain
    features, terms = inputs(opinions, waveform)
    weights = perceptron(features, _shipped_layers())
    llr = np.ravel(np.einsum("bt,tbi->bi", weights, terms))[: len(opinions.joint)]
    # The network cannot know that the cleaned mixture has already leant towards some symbols.
    margin = SURER + UNRESOLVED_SURER * opinions.unresolved.astype(np.float32)
    limit = np.maximum(CAUTION * abs(opinions.joint), abs(opinions.plain))
    limit += margin.repeat(waveform.bits_per_period)
    if opinions.first_doubt < ON_TOP:
        limit = np.minimum(limit, abs(opinions.plain) + np.float32(ON_TOP_SURER))
    llr = llr.clip(-limit, limit)
    # A model of what is not there, such as a chirp taken for OFDM, only adds doubt.
    return np.asarray(llr if expected_ber(llr) < expected_ber(opinions.plain) else opinions.plain)
