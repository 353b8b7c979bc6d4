"""Differential coding, as GNU Radio's Constellation Modulator does it."""

from dataclasses import dataclass

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats
from rfsep.waveforms.constellation import BPSK, QPSK, Constellation


@dataclass(frozen=True)
class Differential:
    """state[k] = state[k - 1] + steps[data[k]], from state 0. It is sent as labels[state[k]]."""

    steps: tuple[int, ...]
    labels: tuple[int, ...]

    def encode(self, data: Array, before: int | None = None) -> Array:
        """The labels to send. `before` is the one that went last, if the stream has begun."""
        state = 0 if before is None else self.labels.index(before)
        states = (state + np.cumsum(np.array(self.steps)[data], -1)) % len(self.steps)
        return np.asarray(np.array(self.labels, np.uint8)[states])

    def decode(self, llr: Floats, constellation: Constellation) -> Floats:
        """The data's LLRs from the labels', `[batch, bits]`. A rotation spoils one symbol."""
        now = constellation.probabilities(llr.astype(np.float64))[:, list(self.labels)]
        start = np.broadcast_to(np.eye(len(self.steps), 1), (*now.shape[:-1], 1))
        before = np.concatenate([start, now], -1)[..., :-1]
        data = np.stack([(before * np.roll(now, -step, 1)).sum(1) for step in self.steps], 1)
        return np.asarray(constellation.bit_llr(data, NUMPY), np.float32)


# Those of constellation_bpsk and constellation_dqpsk.
DIFFERENTIAL = {BPSK: Differential((0, 1), (0, 1)), QPSK: Differential((0, 1, 3, 2), (0, 2, 3, 1))}
