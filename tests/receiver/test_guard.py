"""The check that the separator's input is synchronised."""

import numpy as np
import pytest
from gnuradio import rfsep

from graphs import run_block
from rfsep.dsp.tones import phasor
from rfsep.errors import RfsepError
from rfsep.receiver.guard import SyncGuard
from rfsep.separators import Stream
from rfsep.waveforms import FRAME, get_waveform
from signals import noise, separator_for, transmission


@pytest.mark.parametrize(("soi", "lost"), [("qpsk", 8), ("ofdm", 8), ("qpsk:sps=6.4", 3)])
def test_a_slip_is_noticed_within_two_windows(soi, lost):
    samples = np.delete(transmission(soi, 12 * FRAME)[0], np.s_[200_000 : 200_000 + lost])
    separator = separator_for("auto", soi)
    guard, chunks = (
        SyncGuard(separator),
        Stream(separator).run([samples + noise(len(samples), -20)]),
    )
    with pytest.raises(RfsepError, match="not synchronised"):
        for chunk in chunks:
            guard.check(chunk)
    assert 200_000 < chunk.start + len(chunk.mixture) < 200_000 + 2 * FRAME


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_an_idling_radio_of_the_same_rate_is_not_taken_for_the_soi(soi):
    turning = np.resize(phasor(np.arange(8) * 3 / 8), 2 * FRAME // 16).astype(np.complex64)
    idle = np.roll(get_waveform("qpsk").shape(turning, 0, 2 * FRAME), 5)
    mixture = transmission(soi, 2 * FRAME)[0] + 4 * idle + noise(2 * FRAME, -20)
    assert len(run_block(rfsep.separator(soi=soi), mixture)[0].data) == len(mixture)
