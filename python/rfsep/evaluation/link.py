"""The receiver's bit errors on a simulated link, where the truth is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Bits, as_complex
from rfsep.emitters.radio import Radio
from rfsep.receiver import Reception
from rfsep.waveforms import Waveform


class LinkErrors(NamedTuple):
    errors: int
    bits: int
    missed: int
    """Bits after the first lock that never came out."""

    @property
    def ber(self) -> float:
        """With missed bits counted as half wrong."""
        total = self.bits + self.missed
        return (self.errors + self.missed / 2) / total if total else 0.5


def link_errors(
    receptions: Sequence[Reception], sent: Bits, waveform: Waveform, radio: Radio, length: int
) -> LinkErrors:
    """`length` samples were received. Each lock may have its own quarter turn, but only one."""
    truth = as_complex(2 * sent.astype(np.float32) - 1)
    by_lock, bits = [], 0
    for reception in receptions:
        if reception.acquired:
            by_lock.append(np.zeros(4, int))
        time = radio.start + reception.offset / (1 + radio.clock_error)
        first = round(time / waveform.period) * waveform.carriers
        symbols = as_complex(reception.llr)
        expected = truth.take(first + np.arange(len(symbols)), mode="clip").view(np.float32) > 0
        for turns in range(4):
            turned = (symbols * np.complex64(1j**turns)).view(np.float32)
            by_lock[-1][turns] += np.count_nonzero((turned > 0) != expected)
        bits += len(reception.llr)
    due = waveform.bit_count(round(length - receptions[0].offset)) if receptions else 0
    return LinkErrors(int(sum(map(min, by_lock))), bits, max(due - bits, 0))
