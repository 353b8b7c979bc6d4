"""What is worth trying when there is no lock, cheapest first."""

from collections.abc import Iterator

import numpy as np

from rfsep.arrays import power
from rfsep.receiver.acquisition import SPAN, acquire
from rfsep.receiver.buffer import SampleBuffer
from rfsep.receiver.discriminator import KNOT
from rfsep.receiver.lock import Lock
from rfsep.waveforms import Waveform

GUESSES = 3
GAIN_LADDER = (1.1, 1.8, 0.7)  # around acquisition's estimate, which interference pulls down


def hypotheses(
    waveform: Waveform, buffer: SampleBuffer, old: Lock | None, coast: bool, time: int
) -> Iterator[list[Lock]]:
    """Each is a list of locks that differ only in gain. With `coast`, the old lock comes first."""
    period, delay = waveform.period, round(old.delay.roughly(time)) if old else 0
    if old and coast:
        # A radio's gain step scales the interferer too, so the power gives its size.
        before, after = (power(buffer.read(time + delay + KNOT * n, KNOT)) for n in (-2, 1))
        step = (after / before) ** 0.5 if before and after else 1.0
        if not 0.8 < step < 1.25:
            # The DC offset follows it if it arises before the amplifier.
            yield [old.with_gain(step, step)]
            yield [old.with_gain(step)]
        yield [old.with_gain(1)]
    span = min(SPAN, buffer.end // KNOT * KNOT)
    first = max(min(time + delay, buffer.end - span), 0)
    for guess in acquire(buffer.read(first, span), waveform)[:GUESSES]:
        # The nearest timing and quarter turn to the old ones, which a short gap leaves right.
        ahead = first + guess.delay - (delay if old else period / 2 - 0.5)
        new_delay = first + guess.delay - period * round(ahead / period)
        at = first + span / 2 - new_delay
        turns = round((old.phase(np.array([at]))[0] - guess.phase) / (np.pi / 2)) if old else 0
        turned = guess._replace(phase=guess.phase + np.pi / 2 * turns)
        yield [
            Lock(waveform, turned._replace(gain=guess.gain * n), at, new_delay) for n in GAIN_LADDER
        ]
