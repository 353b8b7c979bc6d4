"""The rotations and the mirror image that leave a waveform as it is, but change its bits."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.waveform import Waveform


@dataclass(frozen=True)
class Orientation:
    """Conjugates if `inverted`, and then rotates by `turns` of the constellation's symmetry."""

    waveform: Waveform
    turns: int = 0
    inverted: bool = False

    @staticmethod
    def all_of(waveform: Waveform) -> list["Orientation"]:
        """The plainest first. A differential code makes the rotation of no account."""
        turns = range(1 if waveform.differential else waveform.constellation.symmetry)
        mirrors = (False, True) if _mirrored_carriers(waveform) is not None else (False,)
        return [Orientation(waveform, turn, mirror) for mirror in mirrors for turn in turns]

    def samples(self, samples: Samples) -> Samples:
        turn = np.exp(2j * np.pi * self.turns / self.waveform.constellation.symmetry)
        samples = samples.conj() if self.inverted else samples
        return samples * np.complex64(turn) if self.turns else samples

    def llr(self, llr: Floats) -> Floats:
        """The labels' LLRs, in whole periods."""
        if not (self.turns or self.inverted) or not len(llr):
            return llr
        points = self.waveform.constellation
        mirrored = _mirrored_carriers(self.waveform) if self.inverted else None
        if mirrored is not None and len(mirrored) > 1:
            grid = llr.reshape(-1, self.waveform.carriers, points.bits_per_symbol)
            llr = grid.take(mirrored, 1).ravel()
        sources, matrix = _relabelling(points, self.turns, self.inverted)
        if matrix is not None:
            return np.ravel(llr.reshape(-1, len(matrix)) @ matrix)
        return np.asarray(
            points.bit_llr(points.probabilities(llr[None])[:, sources], NUMPY)[0], "f"
        )


@cache
def _mirrored_carriers(waveform: Waveform) -> Array | None:
    """Where each subcarrier goes in an inverted spectrum; None if that is another waveform."""
    points = waveform.constellation
    carriers = waveform.subcarriers if isinstance(waveform, Ofdm) else (0,)
    if points.nearest(points.values.conj())[1].max() > 1e-3 or {*carriers} != {
        -c for c in carriers
    }:
        return None
    return np.array([carriers.index(-carrier) for carrier in carriers])


@cache
def _relabelling(points: Constellation, turns: int, inverted: bool) -> tuple[Array, Floats | None]:
    """The label that becomes each; and a matrix that does it to LLRs, if bits only move."""
    moved = (points.values.conj() if inverted else points.values) * np.exp(
        2j * np.pi * turns / points.symmetry
    )
    sources, signs = np.argsort(points.nearest(moved)[0]), 2 * points.label_bits - 1
    matrix = signs[:, sources] @ signs.T / len(sources)
    return sources, matrix.astype(np.float32) if np.all(abs(matrix).max(0) == 1) else None
