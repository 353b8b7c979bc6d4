import csv
import json
from pathlib import Path

import numpy as np
import pytest
from gnuradio.rfsep.flowgraphs.sweep import Sweep
from scipy.special import erfc

from rfsep.evaluation.challenge import PUBLISHED
from rfsep.waveforms import FRAME
from signals import challenge_dataset, foreign_model, noise, transmission

AB = ["ab", "--interference", "gen:white", "--method", "lmmse", "--sinr=-9:-3:3", "--frames", "6"]


def points(folder):
    found = json.loads(Path(folder, "results.json").read_text())["summary"]["points"]
    return [(p["method"], p["sinr_db"], p["errors"], p["bits"], p["mse_db"]) for p in found]


def test_the_matched_filter_in_white_noise_is_on_theory(rfsep_command):
    rfsep_command(*AB, "--out", "out")
    for _, sinr_db, errors, bits, mse_db in points("out")[:3]:
        assert bits == 6 * 5120
        assert errors / bits == pytest.approx(erfc((8 * 10 ** (sinr_db / 10)) ** 0.5) / 2, rel=0.3)
        assert mse_db == pytest.approx(-sinr_db, abs=0.1)


def test_an_interrupted_run_resumes_to_the_same_counts(rfsep_command, monkeypatch):
    rfsep_command(*AB, "--out", "whole")
    measure, measured = Sweep._point, []

    def point(self, sinr_db, bar):
        measured.append(sinr_db)
        if len(measured) == 2:
            raise KeyboardInterrupt
        return measure(self, sinr_db, bar)

    monkeypatch.setattr(Sweep, "_point", point)
    with pytest.raises(AssertionError, match="130"):
        rfsep_command(*AB, "--out", "parts")
    assert not Path("parts/report.html").exists()
    assert "--overwrite" in rfsep_command(*AB, "--seed", 1, "--out", "parts", fails=True)
    rfsep_command(*AB, "--out", "parts")
    assert measured == [-9, -6, -6, -3]
    for resumed, whole in zip(points("parts"), points("whole"), strict=True):
        assert resumed == (*whole[:4], pytest.approx(whole[4], abs=1e-4))


def test_identical_methods_get_identical_mixtures_and_names_stay_text(rfsep_command):
    name = "=1+1 <script>$é_'$.onnx"
    foreign_model(name, factor=1)
    printed = rfsep_command(
        "ab",
        "--interference",
        "gen:fsk",
        "--method",
        name,
        "--sinr=-9,0",
        "--frames",
        50,
        "--stop-errors",
        1,
        "--out",
        "out",
    )
    rows = points("out")
    assert [row[1:4] for row in rows[:2]] == [row[1:4] for row in rows[2:]]
    assert rows[0][3] == 10 * 5120
    assert "Keep the matched filter" in printed
    page = Path("out/report.html").read_text()
    assert "no verdict" in page
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert page.count("src=") == page.count('src="data:') == 3
    with Path("out/results.csv").open() as file:
        assert list(csv.DictReader(file))[-1]["method"] == f"'{name}"


def test_a_recording_that_is_too_short_or_silent(rfsep_command):
    for samples, cause in ((noise(999), "too short"), (0 * noise(FRAME), "only zeros")):
        samples.tofile("a.cf32")
        assert cause in rfsep_command("ab", "--interference", "a.cf32", "--out", "out", fails=True)


def test_the_challenges_folder(rfsep_command):
    challenge_dataset(noise(2 * 43_560).reshape(2, -1))
    printed = rfsep_command(
        "challenge", "dataset", "--method", "lmmse:{train}", "--frames", 1, "--out", "out"
    )
    rows = [line.split() for line in printed.splitlines()[-8:]]
    assert [tuple(row[:2]) for row in rows] == list(PUBLISHED)
    assert rows[0][3:] == ["-1.4", "-26.0", "-33.4"]
    assert -8 < float(rows[0][2]) < -3

    np.save(
        "dataset/TestSet1Mixture_testmixture_OFDMQPSK_CommSignal2.npy",
        transmission("ofdm", 2 * FRAME)[0].reshape(2, -1),
    )
    rfsep_command("challenge", "dataset", "--submit", "Us", "--out", "entry")
    assert np.load("entry/Us_TestSet1Mixture_estimated_soi_OFDMQPSK_CommSignal2.npy").shape == (
        2,
        FRAME,
    )
    bits = np.load("entry/Us_TestSet1Mixture_estimated_bits_OFDMQPSK_CommSignal2.npy")
    np.testing.assert_array_equal(bits, transmission("ofdm", 2 * FRAME)[1].reshape(2, -1))


def test_one_frame_gives_no_verdict(rfsep_command):
    options = "--interference=gen:video:45", "--method=fast", "--frames=1", "--out=o"
    printed = rfsep_command("ab", *options, "--sinr", "-18:-15:3")
    assert "too few frames" in printed
    assert Path("o/report.html").read_text().count("<td>no verdict") == 2
