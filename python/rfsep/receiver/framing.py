"""Resolves a lock's rotation and inversion from its data, and takes its packets apart.

Packets show both by their preamble, and PRBS-15 by its recurrence. Other data shows neither.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rfsep.arrays import Floats
from rfsep.receiver.reception import Reception
from rfsep.waveforms import Waveform
from rfsep.waveforms.orientation import Orientation
from rfsep.waveforms.packets import MATCH, PACKET_BITS, Depacketiser, preamble_matches

PRBS_BITS, MOST_BITS = 600, 4 * PACKET_BITS  # that are looked at, at least and at most
PRBS_MATCH = 0.65  # the share that obey the recurrence: 7 deviations, or a BER of 16%


class Framer:
    """Holds a lock's first receptions back until their orientation is known."""

    def __init__(self, waveform: Waveform, packets: bool) -> None:
        self._waveform, self._depacketiser = waveform, Depacketiser() if packets else None
        self._orientation: Orientation | None = None
        self._held: list[Reception] = []
        self._before: Floats = np.empty(0, np.float32)  # the last period, for a differential code
        self.unframed = 0
        """Periods in lock that were dropped, for want of a preamble near them."""

    @property
    def is_astray(self) -> bool:
        """Whether it has dropped symbols of a lock in which it has still found no packet."""
        return bool(self.unframed and self._held)

    def push(self, reception: Reception) -> list[Reception]:
        out = self.finish() if reception.acquired or reception.shed else []
        if reception.shed:
            return [
                *out,
                replace(reception, llr=reception.llr[:0]) if self._depacketiser else reception,
            ]
        if self._orientation:
            return out + self._oriented(reception)
        self._held.append(reception)
        if self._depacketiser or sum(len(one.llr) for one in self._held) >= PRBS_BITS:
            out += self._release()
        return out

    def finish(self) -> list[Reception]:
        """The lock has ended."""
        out = self._release() if self._held else []
        self.unframed += sum(one.periods for one in self._held)
        self._orientation, self._held = None, []
        if self._depacketiser:
            self._depacketiser.restart()
        return out

    def _release(self) -> list[Reception]:
        waveform, held = self._waveform, self._held
        labels = np.concatenate([one.symbol_llr for one in held])
        if self._depacketiser:
            score, best = self._best(labels, _preamble_score)
            if score < MATCH:
                while len(labels) - len(held[0].symbol_llr) > MOST_BITS:
                    labels = labels[len(held[0].symbol_llr) :]
                    self.unframed += held.pop(0).periods
                return []
            held[0] = replace(held[0], acquired=True)
        else:
            score, best = self._best(
                labels[: MOST_BITS + -MOST_BITS % waveform.bits_per_period], _prbs_score
            )
            best = best if score > PRBS_MATCH else Orientation(waveform)
        self._orientation, self._held, self._before = best, [], labels[:0]
        return [out for one in held for out in self._oriented(one, best)]

    def _best(self, labels: Floats, score: Callable[[Floats], float]) -> tuple[float, Orientation]:
        waveform = self._waveform
        scores = {
            one: score(waveform.decoded(one.llr(labels)[None])[0])
            for one in Orientation.all_of(waveform)
        }
        best = max(scores, key=scores.__getitem__)
        return scores[best], best

    def _oriented(self, reception: Reception, turn: Orientation | None = None) -> list[Reception]:
        turn = turn or self._orientation
        assert turn
        if turn != Orientation(self._waveform):
            labels = turn.llr(reception.symbol_llr)
            both = np.concatenate([self._before, labels]) if self._waveform.differential else labels
            llr = self._waveform.decoded(both[None])[0, len(both) - len(labels) :]
            if self._waveform.differential and not len(self._before):
                llr[: self._waveform.bits_per_period] = 0
            self._before = labels[-self._waveform.bits_per_period :]
            estimate, mixture = turn.samples(reception.estimate), turn.samples(reception.mixture)
            reception = replace(
                reception,
                estimate=estimate,
                mixture=mixture,
                symbol_llr=labels,
                llr=llr,
                inverted=turn.inverted,
            )
        if not self._depacketiser:
            return [reception]
        position = reception.period * self._waveform.bits_per_period
        packets = tuple(self._depacketiser.push(reception.llr, position))
        if self._depacketiser.is_lost:
            self._orientation = None
            self._depacketiser.restart()
        llr = np.concatenate([np.empty(0, np.float32), *(packet.llr for packet in packets)])
        return [replace(reception, llr=llr, packets=packets)]


def _preamble_score(llr: Floats) -> float:
    return float(preamble_matches(llr).max(initial=0))


def _prbs_score(llr: Floats) -> float:
    bits = llr > 0
    if len(bits) < PRBS_BITS or not 0.3 < bits.mean() < 0.7:
        return 0.0
    return float(np.mean(bits[15:] == bits[:-15] ^ bits[1:-14]))
