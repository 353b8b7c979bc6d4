"""The modem that a GPU trains through, against the library's own."""

import numpy as np
import pytest
import torch

from rfsep.networks.modems import DenseModem
from rfsep.waveforms import get_waveform
from signals import noise

SOIS = "qpsk", "bpsk:sps=2,rolloff=0.05", "qpsk:sps=6.37", "ofdm", "ofdm:fft=32,prefix=3,carriers=9"


@pytest.mark.parametrize("soi", SOIS)
@pytest.mark.parametrize("start", [0, 1237])
def test_the_matrix_does_what_the_kernels_do(soi, start):
    waveform = get_waveform(soi)
    modem = waveform.modem(start, 640, tapered=True)
    dense = DenseModem(modem, waveform, torch.device("cpu"))
    for name, count in (("modulate", modem.symbol_count), ("demodulate", modem.count)):
        given = noise(2 * count).reshape(2, count)
        found = getattr(dense, name)(torch.from_numpy(given))
        np.testing.assert_allclose(found, getattr(modem, name)(given), atol=2e-5)
