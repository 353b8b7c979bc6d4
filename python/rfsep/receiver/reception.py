"""What the receiver puts out."""

from dataclasses import dataclass

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, as_complex
from rfsep.waveforms import Waveform
from rfsep.waveforms.packets import Packet


@dataclass(frozen=True)
class Reception:
    """A stretch of the SOI, in whole periods at the waveform's own rate."""

    waveform: Waveform
    period: int
    """The number of its first. Nothing comes out while unlocked, so there can be gaps."""
    offset: float
    """Where that period starts in the input."""
    estimate: Samples
    mixture: Samples
    """The input, corrected as the separator saw it."""
    symbol_llr: Floats
    """Of every bit on the air, positive for 1, before any differential decoding."""
    llr: Floats
    """Of the data or, with packets, of the payloads alone."""
    cfo: float = 0.0
    """In cycles an input sample."""
    clock_error: float = 0.0
    """Positive where the receiver's clock is the faster."""
    phase: float = 0.0
    """Radians, at the first sample."""
    gain: float = 1.0
    sinr_db: float = np.nan
    interferer: str = ""
    acquired: bool = False
    """Whether a lock began here. Its rotation and its count of periods start afresh."""
    inverted: bool = False
    """Whether packets or PRBS showed an inverted spectrum, which has been undone."""
    shed: bool = False
    packets: tuple[Packet, ...] = ()

    @property
    def start(self) -> int:
        """In samples at the SOI's clock."""
        return self.waveform.sample_count(self.period * self.waveform.bits_per_period)

    @property
    def periods(self) -> int:
        return len(self.symbol_llr) // self.waveform.bits_per_period

    @property
    def symbols(self) -> Samples:
        """Soft symbols: the mean of each, given its LLRs."""
        points = self.waveform.constellation
        return as_complex(points.soft_symbols(self.symbol_llr[None], NUMPY)).ravel()
