import numpy as np
import pytest
from scipy import linalg

from rfsep.dsp.filters import filtered
from rfsep.dsp.tones import tone
from rfsep.emitters.parts import normalised
from rfsep.recordings import Part, Recording, open_recording
from rfsep.separators import open_separator, separate
from rfsep.separators.covariance import autocorrelation
from rfsep.separators.lmmse import BLOCK, BlockLmmse, RecordingLmmse
from rfsep.waveforms import FRAME, WAVEFORMS
from rfsep.waveforms.matrices import Pulses
from signals import ber, mse_db, noise, separator_for, transmission

COUNT = 4 * FRAME


def band(centre, width, seed):
    shaped = filtered(noise(COUNT, seed=seed), lambda f: np.exp(-((f / width) ** 2)) + 1e-3)
    return normalised(shaped) * tone(centre, COUNT)


def recording(samples):
    return Recording("test", [Part.of(samples)])


@pytest.mark.parametrize("soi", WAVEFORMS)
def test_a_narrow_interferer_is_notched_with_no_sinr_given(soi):
    truth, bits = transmission(soi, COUNT)
    mixture, known = truth + 5 * band(0.02, 0.001, 1), recording(band(0.02, 0.001, 2))
    matched = ber(separate(separator_for("none", soi), mixture)[1], bits)
    for separator in (separator_for("lmmse", soi), RecordingLmmse(WAVEFORMS[soi], known)):
        assert ber(separate(separator, mixture)[1], bits) < 0.6 * matched


def test_the_block_form_is_the_papers_formula():
    waveform, known = WAVEFORMS["qpsk"], recording(band(0.02, 0.01, 2))
    mixture = transmission("qpsk", BLOCK)[0] + 10 * band(0.02, 0.01, 1)[:BLOCK]
    pulses = Pulses(waveform).matrix(Pulses(waveform).pulses, range(-9, 170), range(BLOCK))
    soi, interference = pulses.T @ pulses.conj(), linalg.toeplitz(autocorrelation(known, BLOCK))
    expected = soi @ np.linalg.solve(soi + 100 * interference, mixture)
    separator = BlockLmmse(waveform, known)
    separator.sinr_db = -20
    assert mse_db(separate(separator, mixture)[0], expected) < -50


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_no_harm_in_white_noise_or_between_bursts(soi):
    truth, bits = transmission(soi, COUNT)
    bursts = 10 * band(0, 0.02, 1) * (np.arange(COUNT) % 2000 < 500)
    for interference in (noise(COUNT, 6 if soi == "qpsk" else -6), bursts):
        blind, matched = (
            ber(separate(separator_for(m, soi), truth + interference)[1], bits)
            for m in ("lmmse", "none")
        )
        assert blind < 1.1 * matched


@pytest.mark.parametrize("method", ["lmmse", "lmmse:{}"])
def test_the_ends_of_frames_do_not_splatter_a_narrow_interferer(tmp_path, method):
    def carriers(seed):
        return normalised(filtered(noise(COUNT, seed=seed), lambda f: abs(f - 0.02) < 0.002))

    np.save(path := tmp_path / "interferer.npy", carriers(2))
    bits = transmission("qpsk", COUNT)[1].reshape(32, -1)
    frames = WAVEFORMS["qpsk"].modulate(bits) + 30 * carriers(1).reshape(32, -1)
    llr = separate(open_separator(method.format(path)), frames)[1]
    ends = np.r_[:8, -8:0]
    assert ber(llr[:, ends], bits[:, ends]) < 0.03


def test_a_channel_filtered_capture_is_well_behaved(shared):
    folder, (truth, bits) = shared / "recordings/nxdn", transmission("qpsk", COUNT)
    capture = open_recording(folder / "test")
    mixture = truth + 5 * capture.unit_gain * capture.read(0, COUNT)
    for method in ("lmmse", f"lmmse:{folder}/train", f"lmmse-block:{folder}/train"):
        assert ber(separate(open_separator(method), mixture)[1], bits) < (
            0.03 if "block" in method else 0.003
        )


@pytest.mark.parametrize("method", ["lmmse", "lmmse:{}", "lmmse-block:{}"])
def test_an_soi_known_only_from_a_recording(tmp_path, method):
    np.save(path := tmp_path / "interferer.npy", band(-0.1, 0.03, 2))
    truth = band(0.1, 0.03, 3)
    separator = open_separator(method.format(path), recording(band(0.1, 0.03, 4)))
    assert mse_db(separate(separator, truth + 5 * band(-0.1, 0.03, 1))[0], truth) < -15
