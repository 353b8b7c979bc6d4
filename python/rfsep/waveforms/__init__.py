"""Signals of interest: describe, modulate, matched filter, demap."""

from rfsep.waveforms.descriptions import WAVEFORMS, from_constellation, get_waveform
from rfsep.waveforms.waveform import FRAME, Modem, Waveform

__all__ = ["FRAME", "WAVEFORMS", "Modem", "Waveform", "from_constellation", "get_waveform"]
