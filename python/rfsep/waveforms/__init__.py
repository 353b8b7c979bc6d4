"""Signals of interest: modulate, matched filter, demap."""

from rfsep.errors import check_choice
from rfsep.waveforms.constellation import QAM16, QPSK
from rfsep.waveforms.ofdm import ofdm
from rfsep.waveforms.single_carrier import single_carrier
from rfsep.waveforms.waveform import FRAME, Modem, Waveform

__all__ = ["FRAME", "WAVEFORMS", "Modem", "Waveform", "get_waveform"]

WAVEFORMS = {
    waveform.name: waveform
    for waveform in (
        single_carrier("qpsk", QPSK, sps=16),
        ofdm("ofdm", QPSK, fft_size=64, prefix=16, subcarriers=[*range(-28, 0), *range(1, 29)]),
        single_carrier("qpsk2", QPSK, sps=4),
        single_carrier("qam16", QAM16, sps=16),
    )
}


def get_waveform(soi: str | Waveform) -> Waveform:
    if isinstance(soi, Waveform):
        return soi
    check_choice("soi", soi, WAVEFORMS)
    return WAVEFORMS[soi]
