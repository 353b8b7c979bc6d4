import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from rfsep.emitters.radio import Radio
from rfsep.networks.model import load_model
from rfsep.recordings import open_recording
from rfsep.separators import open_separator, separate
from rfsep.separators.catalogue import shipped_path
from rfsep.training.mixtures import Mixtures
from rfsep.training.recovered import interferer_in
from rfsep.training.step import Optimiser
from rfsep.waveforms import WAVEFORMS
from signals import ber, mse_db, noise, transmission, wideband_fm

TINY = ["--arch", "folded:channels=16,passes=1,layers=1", "--device", "cpu"]
TRAIN = ["train", "--interference", "fm.npy", "--out", "m.onnx"]


@pytest.fixture(autouse=True)
def capture(tmp_path):
    np.save(tmp_path / "fm.npy", wideband_fm(100_000, 0))


def weights(path):
    return load_model(Path(path)).network.state_dict()


def test_training_learns_the_interferer(rfsep_command):
    table = rfsep_command(*TRAIN, *TINY, "--steps", 200)
    assert all(name in table for name in ("none", "lmmse", "m.onnx"))
    truth = transmission("qpsk", 20_000)[0]
    mixture = truth + wideband_fm(20_000, 18, seed=9)
    ours, linear = (
        mse_db(separate(open_separator(m), mixture)[0], truth) for m in ("m.onnx", "lmmse")
    )
    assert ours < linear - 4
    assert not Path("m.checkpoint").exists()


def test_a_seed_repeats_and_a_recipe_file_is_its_options(rfsep_command):
    Path("my.recipe").write_text("# mine\r\n--steps 8 \\\r\n  --seed=3\r\n", "utf-8-sig")
    rfsep_command(*TRAIN, *TINY, "--steps", 8, "--seed", 3)
    rfsep_command(*TRAIN, *TINY, "@my.recipe", "--out", "again.onnx")
    torch.testing.assert_close(weights("m.onnx"), weights("again.onnx"), rtol=0, atol=0)


def test_it_starts_from_general_and_never_writes_anything_worse(rfsep_command, caplog):
    rfsep_command(*TRAIN, "--steps", 2, "--learning-rate", 0.5, "--device", "cpu")
    assert "did not improve" in caplog.text
    torch.testing.assert_close(
        weights("m.onnx"), weights(shipped_path("general", "qpsk")), rtol=0, atol=0
    )


def test_an_interrupted_run_resumes_and_its_checkpoint_is_a_method(rfsep_command, monkeypatch):
    plain_step, calls = Optimiser.step, []

    def step(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        plain_step(*arguments)

    monkeypatch.setattr(Optimiser, "step", step)
    with pytest.raises(AssertionError, match="130"):
        rfsep_command(*TRAIN, *TINY, "--steps", 9)
    assert not Path("m.onnx").exists()
    rfsep_command("export", "m.checkpoint", "early.onnx")
    by_torch, by_onnx = (
        separate(open_separator(m), noise(5120))[0] for m in ("m.checkpoint", "early.onnx")
    )
    np.testing.assert_allclose(by_torch, by_onnx, atol=1e-3)
    assert "other options" in rfsep_command(*TRAIN, *TINY, "--seed", 1, fails=True)
    rfsep_command(*TRAIN, *TINY, "--steps", 9)
    assert len(calls) == 10


def test_a_recording_as_the_soi(rfsep_command):
    np.save("soi.npy", transmission("qpsk2", 100_000)[0])
    rfsep_command(*TRAIN, "--soi", "soi.npy", "--arch", "wavenet:channels=8,layers=2", "--steps", 3)
    pytest.importorskip("gnuradio.rfsep")
    table = rfsep_command(
        "ab",
        "--soi",
        "soi.npy",
        "--interference",
        "fm.npy",
        "--method",
        "m.onnx",
        "--method",
        "lmmse",
        "--sinr=-6",
        "--frames",
        2,
        "--out",
        "ab",
    )
    assert "m.onnx" in table
    assert "learnt from the samples" in Path("ab/report.html").read_text()


def test_two_processes_through_torchrun_without_gnu_radio(tmp_path):
    (tmp_path / "gnuradio.py").write_text("raise ImportError")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [
            "env",
            "GLOO_SOCKET_IFNAME=lo",
            sys.executable,
            *launch,
            "-m",
            "rfsep",
            *TRAIN,
            *TINY,
            "--steps=6",
        ],
        cwd=tmp_path,
        check=True,
        timeout=100,
    )
    assert load_model(tmp_path / "m.onnx").info.training["samples"] == 2 * 6 * 8 * 5120


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--crop=100"], "crop"),
        (["--crop=2560", "--arch=folded:segments=2"], "multiple of 5120"),
        (["--minutes=nan"], "minutes"),
        (["--arch=mlp"], "one of unrolled"),
        (["--arch=unet:x"], "takes the form"),
        (["--out=no/m.onnx"], "does not exist"),
        (["--soi=qam16", "--from=fast"], "no fast model"),
    ],
)
def test_bad_options_fail_before_training(rfsep_command, options, cause):
    assert cause in rfsep_command(*TRAIN, *options, fails=True)


def test_an_earlier_model_is_kept_and_the_start_is_in_the_table(rfsep_command):
    Path("m.onnx").write_bytes(b"hours of work")
    options = "--interference=gen:fm", "--from=fast", "--steps=1", "--batch=2"
    assert "starting model" in rfsep_command("train", *options, "--out=m.onnx")
    assert Path("m.previous.onnx").read_bytes() == b"hours of work"


OWN_NETWORK = """
from torch import nn

class Filter(nn.Module):
    context = 32

    def __init__(self, taps=3):
        super().__init__()
        self.taps = nn.Conv1d(2, 2, taps, padding=taps // 2)

    def forward(self, x):
        return self.taps(x.transpose(1, 2)).transpose(1, 2)

class Planar(Filter):
    def forward(self, x):
        return self.taps(x.transpose(1, 2))
"""


def test_a_users_own_network_learns_by_the_papers_recipe(rfsep_command):
    Path("own.py").write_text(OWN_NETWORK)
    paper = "--optimiser", "adam", "--loss", "mse", "--learning-rate", 0.01
    rfsep_command(*TRAIN, "--arch", "own.py:Filter:taps=33", *paper, "--steps", 150)
    truth = transmission("qpsk", 20_000)[0]
    separator = open_separator("m.onnx")
    assert separator.context == 32
    assert mse_db(separate(separator, truth + wideband_fm(20_000, 6, seed=9))[0], truth) < 0
    assert "its class" in rfsep_command(*TRAIN[:-1], "n.onnx", "--from", "m.onnx", fails=True)
    assert "shape of its input" in rfsep_command(*TRAIN, "--arch", "own.py:Planar", fails=True)
    assert "no subclass of Module" in rfsep_command(*TRAIN, "--arch", "own.py:Nil", fails=True)


def test_a_demodulating_head_learns_llrs_that_auto_takes(rfsep_command):
    Path("own.py").write_text(OWN_NETWORK)
    rfsep_command(*TRAIN, "--arch", "own.py:Filter:head=1", "--steps", 100, "--learning-rate", 0.02)
    truth, bits = transmission("qpsk", 20_000)
    llr = separate(open_separator("auto:m.onnx"), truth + wideband_fm(20_000, 3, seed=9))[1]
    assert ber(llr, bits) < 0.1


def test_the_interferer_is_recovered_from_a_capture_with_the_soi_on(rfsep_command):
    interferer = wideband_fm(120_000, 10)
    radio = Radio(start=7.5, phase=2, gain=0.01, noise_db=-30)
    soi = transmission("qpsk", 121_000)[0]
    np.save("on.npy", radio.receive(soi, interferer, np.random.default_rng(0)))
    recovered = interferer_in(open_recording("on.npy"), WAVEFORMS["qpsk"], 10_240).read()
    assert len(recovered) > 115_000
    assert np.std(abs(recovered)) < 0.1  # with the SOI in it, 0.7
    assert "m.onnx" in rfsep_command(
        "train", "--mixture", "on.npy", *TRAIN[3:], *TINY, "--steps", 2
    )
    assert "either" in rfsep_command(*TRAIN, "--mixture", "on.npy", fails=True)
    assert "no qpsk" in rfsep_command("train", "--mixture", "fm.npy", *TRAIN[3:], fails=True)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_a_gpus_data_workers_give_the_same_batches(tmp_path):
    wideband_fm(20_000, 0).tofile(tmp_path / "open.cf32")
    pieces, batches = open_recording(tmp_path / "open.cf32").piece, []
    for workers in (0, 2):
        mixtures = Mixtures(WAVEFORMS["qpsk"], pieces, (4, 2560), [0], torch.device("cpu"), workers)
        torch.manual_seed(0)
        batches.append([next(mixtures).mixture for _ in range(3)])
    torch.testing.assert_close(*batches)
