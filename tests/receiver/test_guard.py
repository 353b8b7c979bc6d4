"""The check that the separator's input is synchronised."""

import numpy as np
import pytest
from gnuradio import rfsep

from graphs import run_block
from rfsep.dsp.tones import phasor
from rfsep.emitters.radio import Radio
from rfsep.errors import RfsepError
from rfsep.evaluation import timing
from rfsep.receiver.guard import SyncGuard
from rfsep.separators import Stream
from rfsep.waveforms import FRAME, WAVEFORMS, get_waveform
from signals import noise, separator_for, transmission, wideband_fm


@pytest.mark.parametrize(("soi", "lost"), [("qpsk", 8), ("ofdm", 8), ("qpsk:sps=6.4", 3)])
def test_a_slip_is_noticed_within_two_windows(soi, lost):
    samples = np.delete(transmission(soi, 12 * FRAME)[0], np.s_[200_000 : 200_000 + lost])
    separator = separator_for("auto", soi)
    guard = SyncGuard(separator)
    chunks = Stream(separator).run([samples + noise(len(samples), -20)])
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


def guarded(soi, radio, level_db):
    capture = radio.receive(
        transmission(soi, 2 * FRAME)[0], wideband_fm(FRAME, level_db), np.random.default_rng(0)
    )
    guard = SyncGuard(separator_for("lmmse", soi))
    for chunk in Stream(separator_for("lmmse", soi)).run([capture]):
        guard.check(chunk)


@pytest.mark.parametrize("soi", WAVEFORMS)
@pytest.mark.parametrize(
    ("fault", "radio"),
    [
        ("frequency", Radio(cfo=1e-3)),
        ("delay", Radio(start=6)),
        ("phase", Radio(phase=0.7)),
        ("gain", Radio(gain=1e-3)),
        ("gain", Radio(gain=4)),
    ],
)
def test_the_guard_points_to_the_receiver(soi, fault, radio):
    with pytest.raises(RfsepError, match=f"{fault}.*rfsep receive"):
        guarded(soi, radio, -10)


@pytest.mark.parametrize("soi", WAVEFORMS)
def test_the_guard_passes_what_is_synchronised(soi):
    for level_db in (-99, -5, 5, 15, 30):
        guarded(soi, Radio(), level_db)


@pytest.mark.parametrize("at", np.random.default_rng(0).integers(6 * FRAME, 12 * FRAME, 9)[5:])
def test_it_looks_again_for_a_weak_soi_that_has_slipped(at):
    separator = separator_for("general", "ofdm")
    sent, interference = timing.signals(separator.waveform)
    mixture = np.delete(sent, range(at, at + 7))[: 18 * FRAME] + interference[: 18 * FRAME]
    guard = SyncGuard(separator)
    with pytest.raises(RfsepError, match="delay"):
        for chunk in Stream(separator).run([mixture]):
            guard.check(chunk)
    assert at < chunk.start < at + 4 * FRAME


@pytest.mark.parametrize("soi", ["qpsk", "ofdm", "qpsk:sps=6.4"])
def test_an_soi_that_is_seen_in_its_place_is_not_searched_for_again(soi, monkeypatch):
    searches = []
    monkeypatch.setattr(SyncGuard, "_faults", lambda *arguments: searches.append(arguments[-1]))
    levels = np.repeat([0, 0, 0, 4, 4, 4], FRAME)  # the interferer's arrival is an alarm
    mixture = transmission(soi, 6 * FRAME)[0] + levels * wideband_fm(6 * FRAME, 0)
    guard = SyncGuard(separator := separator_for("none", soi))
    for chunk in Stream(separator).run([mixture + noise(6 * FRAME, -20)]):
        guard.check(chunk)
    assert searches == [0]
