"""What the pictures of a comparison are drawn from."""

from dataclasses import dataclass

from rfsep.arrays import Samples
from rfsep.waveforms import Waveform


@dataclass(frozen=True)
class Snapshot:
    """One frame before and after each method."""

    sinr_db: float
    waveform: Waveform | None
    soi: Samples
    signals: dict[str, Samples]
    """The mixture first."""
    start: int = 0
    """The SOI's sample at which they begin."""
    sample_rate: float | None = None
