"""What the receiver puts out."""

from dataclasses import dataclass

from rfsep.arrays import NUMPY, Floats, Samples, as_complex
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.packets import Packet


@dataclass(frozen=True)
class Reception:
    """A stretch of the SOI, in whole periods at the waveform's own rate."""

    start: int
    """In samples at the SOI's clock. Nothing comes out while unlocked, so there can be gaps."""
    offset: float
    """Where that first sample was in the input."""
    estimate: Samples
    symbol_llr: Floats
    """Of every bit on the air, positive for 1."""
    llr: Floats
    """The same or, with packets, the payloads' alone."""
    cfo: float = 0.0
    """Cycles a sample, at the waveform's rate."""
    clock_error: float = 0.0
    """Positive where the receiver's clock is the faster."""
    phase: float = 0.0
    """Radians, at the first sample."""
    gain: float = 1.0
    sinr_db: float = float("nan")
    acquired: bool = False
    """Whether lock began here."""
    shed: bool = False
    packets: tuple[Packet, ...] = ()

    @property
    def symbols(self) -> Samples:
        """Soft symbols: the mean of each, given its LLRs."""
        return as_complex(QPSK.soft_symbols(self.symbol_llr, NUMPY))
