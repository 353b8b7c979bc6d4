"""The canceller, with wanted signals from stock modulators."""

import json
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from gnuradio import blocks, digital, gr, rfsep

from graphs import run_block, tag
from rfsep.dsp.filters import filtered
from rfsep.dsp.tones import tone
from rfsep.emitters.parts import normalised
from rfsep.emitters.sources import open_source
from rfsep.errors import RfsepError
from rfsep.recordings import open_recording, sample_writer
from rfsep.separators import Stream, separate
from rfsep.separators.canceller import Canceller
from rfsep.waveforms.band import Band
from signals import mse_db, noise, wideband_fm

LENGTH = 96_000


@cache
def wanted(kind="gmsk"):
    """An eighth of the sample rate wide."""
    data = np.random.default_rng(0).integers(256, size=1200, dtype=np.uint8)
    points = digital.constellation_bpsk().base()
    modulator = digital.gmsk_mod(11) if kind == "gmsk" else digital.generic_mod(points, True, 11)
    return run_block(modulator, data)[0].data[:LENGTH]


@cache
def interferer(name):
    if name == "fm":
        return wideband_fm(LENGTH, 0)
    return normalised(open_source(name).read(0, LENGTH))


@cache
def plain_ofdm():
    """QPSK on 400 of 512 subcarriers, with a prefix of 64."""
    spectra = 1j ** np.random.default_rng(3).integers(4, size=(LENGTH // 576 + 1, 512))
    spectra[:, 200:-200] = 0
    bodies = np.fft.ifft(spectra)
    return normalised(np.hstack([bodies[:, -64:], bodies]).ravel()[:LENGTH].astype(np.complex64))


def distortion_db(estimate, truth):
    inside = filtered(estimate, lambda f: abs(f) < 1 / 16)[4000:-4000]
    truth = truth[4000:-4000]
    return mse_db(inside * np.vdot(truth, truth) / np.vdot(truth, inside), truth)


@pytest.mark.parametrize(("name", "sinr_db"), [("fm", -15), ("gen:nr:86", -18)])
@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0.0), (3e4, -0.31)])
def test_at_any_gain_and_offset(name, sinr_db, gain, offset):
    centred = wanted() + interferer(name) * np.float32(10 ** (-sinr_db / 20)) + noise(LENGTH, -20)
    tuning = tone(offset, LENGTH) * np.float32(gain)
    block = rfsep.canceller(2e6, 250e3, offset * 2e6)
    kept, removed = run_block(block, centred * tuning, outputs=2, tags=[tag(54_321, "mark")])
    assert distortion_db(centred, wanted()) > 5
    inside = filtered(kept.data / tuning, lambda f: abs(f) < 1 / 16)
    assert mse_db(inside[4000:-4000], wanted()[4000:-4000]) < -6  # so it is at its own scale
    assert distortion_db(kept.data / tuning, wanted()) < -10
    np.testing.assert_allclose((kept.data + removed.data) / tuning, centred, atol=1e-3)
    assert kept.tags("mark") == removed.tags("mark") == [(54_321, 0)]


@pytest.mark.parametrize("kind", ["gmsk", "bpsk"])
@pytest.mark.parametrize("noise_db", [-300, -20, 0, 10])
def test_a_signal_in_noise_alone_is_untouched(kind, noise_db):
    samples = wanted(kind) + noise(LENGTH, noise_db)
    np.testing.assert_array_equal(separate(Canceller(Band(1 / 8)), samples)[0], samples)


@pytest.mark.parametrize("name", ["fm", "gen:nr:86", "gen:wifi:1001", "gen:qam:1003"])
@pytest.mark.parametrize("sinr_db", [-9, -3, 3, 12])
def test_a_signal_that_is_level_or_on_top_is_not_harmed(name, sinr_db):
    mixture = wanted() + interferer(name) * np.float32(10 ** (-sinr_db / 20)) + noise(LENGTH, -20)
    cancelled = separate(Canceller(Band(1 / 8)), mixture)[0]
    assert distortion_db(cancelled, wanted()) < distortion_db(mixture, wanted()) + 1


def test_a_tone_is_carried_across_the_times_when_fm_dwells_in_the_band():
    sent = wanted().copy()
    is_tone = np.arange(LENGTH) % 4800 < 1200  # as GSM's frequency-correction bursts
    sent[is_tone] = tone(0.03, LENGTH)[is_tone]
    mixture = sent + 4 * interferer("gen:video:45") + noise(LENGTH, -20)
    found = filtered(separate(Canceller(Band(1 / 8)), mixture)[0], lambda f: abs(f) < 1 / 16)
    middles = is_tone & np.roll(is_tone, 150) & np.roll(is_tone, -150)
    assert mse_db(found[middles], sent[middles]) < mse_db(found[~is_tone], sent[~is_tone]) - 6


def test_the_stronger_goes_only_when_asked_for():
    narrow = np.exp(1j * np.unwrap(np.angle(interferer("fm"))) / 5).astype(np.complex64)
    mixture = wanted() + 6 * narrow + noise(LENGTH, -20)
    kept, asked = (separate(Canceller(Band(1 / 8), stronger=s), mixture)[0] for s in (False, True))
    np.testing.assert_array_equal(kept, mixture)
    assert distortion_db(asked, wanted()) < distortion_db(mixture, wanted()) - 10


@pytest.mark.parametrize("length", [1, 700, 50_001])
def test_zeros_stay_zeros_at_any_length(length):
    mixture = (wanted() + 5 * interferer("fm"))[:length]
    mixture[length // 3 : length // 2] = 0
    for samples in (mixture, 0 * mixture):
        (kept,) = run_block(rfsep.canceller(8, 1), samples)
        assert np.isfinite(kept.data).all()
        assert len(kept.data) == length
        assert not kept.data[samples == 0].any()


def test_shed_windows_pass_as_they_came():
    class Slow(Canceller):
        def separate_at(self, window, place):
            time.sleep(0.05)
            return super().separate_at(window, place)

    mixture = np.tile(wanted() + 5 * interferer("fm"), 8)
    stream = Stream(Slow(Band(1 / 8)), live=True, threads=1)
    shed = [chunk for chunk in stream.run([mixture]) if chunk.shed]
    assert shed
    for chunk in shed:
        np.testing.assert_array_equal(chunk.estimate, mixture[chunk.start :][: len(chunk.estimate)])


def test_the_band_changes_while_running():
    graph, block, mse = gr.top_block(), rfsep.canceller(8, 1, 3), rfsep.mse_sink()
    graph.connect(
        blocks.vector_source_c((wanted() + 5 * interferer("fm")).tolist(), True), block, mse
    )
    graph.connect(blocks.vector_source_c(wanted().tolist(), True), (mse, 1))
    graph.start()
    with pytest.raises(RfsepError, match="bandwidth"):
        block.set_band(8, 7)
    block.set_band(8, 1, 0)
    while not (mse.samples() > LENGTH and mse.mse_db() < -5):  # the timeout ends a failure
        if mse.samples() > LENGTH:
            mse.reset()
        time.sleep(0.01)
    graph.stop()
    graph.wait()


def test_the_command_keeps_rate_and_tuning_and_a_recording_improves_its_model(rfsep_command):
    recordings = {"wanted": wanted(), "fm": interferer("fm"), "in": wanted() + 5 * interferer("fm")}
    for name, samples in recordings.items():
        with sample_writer(Path(f"{name}.sigmf-data"), 2e6, 433e6) as write:
            write(samples)
    rfsep_command("train", "--soi", "wanted", "--interference", "fm", "--steps=2", "--out=own.onnx")
    rfsep_command("cancel", "in", "out.sigmf-data", "--bandwidth=250e3", "--model=own.onnx")
    out = open_recording("out")
    assert (out.sample_rate, out.frequency_hz, len(out)) == (2e6, 433e6, LENGTH)
    assert distortion_db(out.read(), wanted()) < -10
    rfsep_command("separate", "in", "soi.npy", "--soi=wanted", "--method=own.onnx")
    assert distortion_db(np.load("soi.npy"), wanted()) < -8
    assert "offset" in rfsep_command(
        "cancel", "in", "x.npy", "--bandwidth=1e5", "--offset", "-3e6", fails=True
    )
    assert "--rate" in rfsep_command("cancel", "soi.npy", "x.npy", "--bandwidth=1", fails=True)


def idle_cell():
    """Frames of 35 symbols, with a comb of reference symbols from two antennas in every fourth."""
    rng, grid = np.random.default_rng(0), np.zeros((35, 128), complex)
    for first, channel in ((0, 1), (3, 0.4 + 0.3j)):
        grid[::4, first:120:6] = channel * 1j ** rng.integers(4, size=(9, 20))
    frame = np.fft.ifft(grid)[:, np.r_[-10:128]].ravel()
    return normalised(np.resize(frame, LENGTH).astype(np.complex64))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (wanted, {"kind": "constant envelope", "can_gain": True}),
        (
            lambda: wanted("bpsk"),
            {"constellation": "BPSK", "symbol_rate": pytest.approx(1e6 / 11, 1e-3)},
        ),
        (lambda: interferer("gen:nr:106"), {"kind": "OFDM", "fft_size": pytest.approx(1024, 1e-3)}),
        (idle_cell, {"kind": "OFDM", "fft_size": 128, "prefix": pytest.approx(10, 0.01)}),
        (lambda: np.resize(noise(900), LENGTH), {"kind": "repeating", "fft_size": None}),
        (lambda: noise(LENGTH), {"kind": "noise-like", "can_gain": False, "next": []}),
    ],
)
def test_inspect(rfsep_command, make, expected):
    (make() + noise(LENGTH, -30, seed=5)).tofile("in.cf32")
    found = json.loads(rfsep_command("inspect", "in.cf32", "--rate=1e6", "--json"))
    assert {key: found[key] for key in expected} == expected
    assert ("nothing to gain" in rfsep_command("inspect", "in.cf32")) != found["can_gain"]
    assert Path("inspect.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("sps", "sensitivity", "preamble"), [(13, 0.2, 0x55), (11, 0.22, 0x7E)])
@pytest.mark.parametrize("sinr_db", [11, 13])
def test_a_preamble_on_top_is_not_taken_for_the_interferer(sps, sensitivity, preamble, sinr_db):
    data = np.random.default_rng(0).integers(256, size=1200, dtype=np.uint8)
    data[np.arange(len(data)) % 300 < 30] = preamble
    sent = run_block(digital.gfsk_mod(sps, sensitivity, 0.9), data)[0].data[:LENGTH]
    mixture = sent + interferer("fm") * np.float32(10 ** (-sinr_db / 20)) + noise(LENGTH, -20)
    removed = mixture - separate(Canceller(Band(1 / 8)), mixture)[0]
    assert np.mean(abs(removed.reshape(-1, 640)) ** 2, 1).max() < 0.4


def test_a_tone_far_beyond_the_band_costs_the_band_nothing():
    mixture = wanted("bpsk") + 3 * tone(0.3, LENGTH) + noise(LENGTH, -30)
    cancelled = separate(Canceller(Band(1 / 8)), mixture)[0]
    assert distortion_db(cancelled, wanted("bpsk")) < distortion_db(mixture, wanted("bpsk")) + 0.5


def test_a_signal_is_not_removed_in_the_pauses_of_an_interferer():
    is_on = np.arange(LENGTH) % 20_000 > 6000
    beside, hiss = (
        normalised(filtered(noise(LENGTH, seed=seed), lambda f, at=at: abs(f - at) < 0.05))
        for seed, at in ((4, 0.12), (5, 0))
    )
    mixture = wanted() * tone(0.03, LENGTH) + hiss / 4 + beside * is_on + noise(LENGTH, -20)
    removed = mixture - separate(Canceller(Band(1 / 8)), mixture)[0]
    assert np.mean(abs(removed[~is_on]) ** 2) < 0.01


def test_a_steady_envelope_helps_to_decide_the_interferer():
    """Taken for Gaussian noise, the signal would be left with a distortion of -7 dB."""
    mixture = wanted() + 8 * plain_ofdm() + noise(LENGTH, -20)
    assert distortion_db(separate(Canceller(Band(1 / 8)), mixture)[0], wanted()) < -12


def test_what_an_amplifier_did_to_the_peaks_is_removed_too():
    sent = plain_ofdm()
    compressed = sent / (1 + (abs(sent) / 2.2) ** 6) ** (1 / 6)  # Rapp's model
    heard = 30 * np.convolve(compressed, [0.6, 0.7, 0.3j])[:LENGTH].astype(np.complex64)
    distortion = 30 * np.convolve(compressed - sent, [0.6, 0.7, 0.3j])[:LENGTH]
    cancelled = separate(Canceller(Band(1 / 8)), wanted() + heard + noise(LENGTH, -30))[0]
    assert distortion_db(cancelled, wanted()) < distortion_db(wanted() + distortion, wanted()) - 4.5
