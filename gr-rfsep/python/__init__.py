"""GNU Radio blocks that recover a known signal from under stronger co-channel interference."""

from rfsep.waveforms import from_constellation as waveform

from .canceller import canceller
from .interference_source import interference_source
from .lmmse import lmmse
from .matched_filter import matched_filter
from .receiver import receiver
from .rfsep_python import ber_sink, mse_sink
from .separator import separator
from .sigmf_sink import sigmf_sink
from .soi_source import soi_source

__all__ = [
    "ber_sink",
    "canceller",
    "interference_source",
    "lmmse",
    "matched_filter",
    "mse_sink",
    "receiver",
    "separator",
    "sigmf_sink",
    "soi_source",
    "waveform",
]
