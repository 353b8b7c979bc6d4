"""Chooses, period by period, between the LLRs of joint detection and of a network."""

import numpy as np

from rfsep.arrays import Array, Floats
from rfsep.dsp.filters import moving_average

NEIGHBOURS = 192  # bits over which expected errors are compared
HANDICAP = 1.3  # joint detection must expect this many times fewer: it is the more optimistic
SURE_LLR = 4.0  # the network's bits that can refute others
OPTIMISM = 2.0  # it may be wrong this many times as often as it expects
SURER = 0.7  # nats by which it may be surer than joint detection: half the errors
UNRESOLVED_SURER = 15.0  # and more where that is only a cautious average
SURPRISING = 12.0  # nats
UNRESOLVED_HANDICAP = 20.0  # and so is the network, on what an undecoded interferer has left


def error_probability(llr: Floats) -> Array:
    return np.asarray(1 / (1 + np.exp(abs(llr))))


def best_of(
    joint: Floats, after: Floats, plain: Floats | None, unresolved: Floats, bits: int, trust: float
) -> Floats:
    """`after` is the network's on the cleaned mixture, and `plain` on the mixture itself.

    `unresolved` is from 0 to 1 for each period, which has `bits` bits. `trust` scales what
    comes of joint detection.
    """

    def nearby(values: Array, span: int = NEIGHBOURS) -> Array:
        return moving_average(values.reshape(-1, bits).mean(1, dtype=float), span // bits | 1)

    def either(first: Array, choice: Floats, other: Floats) -> Floats:
        return np.where(first.repeat(bits), choice, other)

    ours, theirs = nearby(error_probability(joint)), nearby(error_probability(after))
    llr = either(ours < theirs * (1 + UNRESOLVED_HANDICAP * unresolved), joint, after)
    # The network cannot know that the cleaned mixture has already leant towards some symbols.
    limit = abs(joint) + (SURER + UNRESOLVED_SURER * unresolved.astype(np.float32)).repeat(bits)
    tempered = llr.clip(-limit, limit) * np.float32(trust)
    if plain is None:
        return np.asarray(tempered)
    expected = error_probability(plain)
    is_better = HANDICAP * nearby(error_probability(llr)) < nearby(expected)

    # The network's LLRs are honest, so the right bits differ from its own only as often as it
    # expects. Any that differ more, or where it is sure, are the wrong ones.
    weight = abs(plain) * (abs(plain) > SURE_LLR)
    surprise = weight * (((llr > 0) != (plain > 0)) - OPTIMISM * expected)
    spread = weight * weight * expected
    for span in (NEIGHBOURS, 8 * NEIGHBOURS):
        count = (span // bits | 1) * bits
        excess, variance = count * nearby(surprise, span), count * abs(nearby(spread, span))
        is_better &= excess < 4 * np.sqrt(variance) + SURPRISING
    return either(is_better, tempered, plain)
