"""The receiver's bit errors on a simulated link, where the truth is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Bits
from rfsep.emitters.radio import Radio
from rfsep.receiver import Reception
from rfsep.waveforms import Waveform
from rfsep.waveforms.orientation import Orientation


class LinkErrors(NamedTuple):
    errors: int
    bits: int
    missed: int
    """Bits that never came out."""

    @property
    def ber(self) -> float:
        """With missed bits counted as half wrong."""
        total = self.bits + self.missed
        return (self.errors + self.missed / 2) / total if total else 0.5


def link_errors(
    receptions: Sequence[Reception], sent: Bits, waveform: Waveform, radio: Radio, length: int
) -> LinkErrors:
    """`length` samples were due. Each lock may have its own rotation, but only one."""
    turns = [one for one in Orientation.all_of(waveform) if not one.inverted]
    by_lock, bits = [], 0
    for reception in receptions:
        if reception.acquired:
            by_lock.append(np.zeros(len(turns), int))
        time = radio.start + reception.offset / (1 + radio.clock_error)
        first = round(time / waveform.duration) * waveform.bits_per_period
        expected = sent.take(first + np.arange(len(reception.llr)), mode="clip")
        for index, turn in enumerate(turns):
            by_lock[-1][index] += np.count_nonzero((turn.llr(reception.llr) > 0) != expected)
        bits += len(reception.llr)
    due = waveform.bit_count(length) - waveform.bits_per_period
    return LinkErrors(int(sum(map(min, by_lock))), bits, max(due - bits, 0))
