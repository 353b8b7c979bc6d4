import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from rfsep.emitters.radio import Radio
from rfsep.recordings import open_recording, sample_writer
from rfsep.separators import separate
from rfsep.waveforms import FRAME, WAVEFORMS
from rfsep.waveforms.packets import Packetiser
from signals import noise, separator_for, transmission, wideband_fm


def test_a_stream_keeps_its_rate_and_frequency(rfsep_command):
    mixture = transmission("qpsk", 100_001)[0] + wideband_fm(100_001, 15)
    with sample_writer(Path('l\'été "1".sigmf-data'), 2e6, 9e8) as write:
        write(mixture)
    rfsep_command(
        "separate", 'l\'été "1"', "out.sigmf-data", "--bits", "bits.u8", "--llr", "llr.npy"
    )
    out, (expected, llr) = open_recording("out"), separate(separator_for(), mixture)
    assert (out.sample_rate, out.frequency_hz) == (2e6, 9e8)
    np.testing.assert_array_equal(out.read(), expected)
    np.testing.assert_array_equal(np.load("llr.npy"), llr)
    np.testing.assert_array_equal(np.fromfile("bits.u8", np.uint8), llr > 0)


def test_a_stack_gives_stacks_that_score_as_the_challenge_does(rfsep_command, rng):
    bits = rng.integers(2, size=(22, 5120), dtype=np.uint8)
    np.save("bits.npy", bits)
    np.save("truth.npy", truth := WAVEFORMS["qpsk"].modulate(bits))
    levels = 10 ** (np.arange(30, -1, -3).repeat(2)[:, None] / 20)
    np.save("in.npy", truth + levels * noise(truth.size).reshape(truth.shape))
    rfsep_command("separate", "in.npy", "out.npy", "--method", "none", "--bits", "ours.npy")
    assert np.load("out.npy").shape == (22, FRAME)
    assert np.load("ours.npy").shape == (22, 5120)
    printed = rfsep_command("score", "out.npy", "truth.npy")
    assert printed.split()[-3:-1] == ["15.0", "-3"]
    assert (
        rfsep_command("score", "out.npy", "truth.npy", "--bits", "ours.npy", "bits.npy") == printed
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.cf32", "in.cf32"], "also an input"),
        (["in.cf32", "link.cf32"], "also an input"),
        (["in.cf32", "out.cf32", "--bits", "in.cf32"], "also an input"),
        (["in.cf32", "out.npy", "--bits", "out.npy"], "same name"),
        (["in.cf32", "out.cs16"], "written as floats"),
        (["in.cf32", "no/out.cf32"], "does not exist"),
        ([".", "out.cf32"], "is a folder"),
        (["zeros.cf32", "out.cf32"], "only zeros"),
        (["short.cf32", "out.cf32"], "too short"),
        (["late.cf32", "out.cf32"], "rfsep receive"),
        (["late.cf32", "out.cf32", "--window", "5120"], "rfsep receive"),
        (["in.cf32", "out.cf32", "--resample", "1e6"], "give --rate"),
    ],
)
def test_refusals_are_one_line_and_change_no_file(rfsep_command, tmp_path, arguments, cause):
    samples = transmission("qpsk", FRAME)[0]
    for name, values in {
        "in": samples,
        "zeros": 0 * samples,
        "short": samples[:5],
        "late": samples[7:],
    }.items():
        values.tofile(f"{name}.cf32")
    Path("link.cf32").symlink_to("in.cf32")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert cause in rfsep_command("separate", *arguments, fails=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_bad_samples_are_counted(rfsep_command, caplog):
    np.r_[noise(500), np.complex64(np.nan), noise(500)].tofile("in.cf32")
    rfsep_command("separate", "in.cf32", "out.cf32")
    assert "1 samples were NaN" in caplog.text
    assert np.isfinite(open_recording("out.cf32").read()).all()


COMMAND = [sys.executable, "-m", "rfsep", "separate", "in.cf32", "out.sigmf-data"]


def test_a_full_disk_leaves_nothing(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    noise(FRAME).tofile(tmp_path / "in.cf32")
    done = subprocess.run(
        COMMAND, cwd=tmp_path, preexec_fn=limit_files, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert [file.name for file in tmp_path.iterdir()] == ["in.cf32"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(tmp_path, how):
    with (tmp_path / "in.cf32").open("wb") as file:
        file.truncate(1 << 33)
    with subprocess.Popen(COMMAND, cwd=tmp_path) as process:
        while not any(f.stat().st_size > 1e6 for f in tmp_path.glob(".*partial")):
            time.sleep(0.02)
        process.send_signal(how)
    assert process.returncode == 130
    assert [file.name for file in tmp_path.iterdir()] == ["in.cf32"]


def test_receive_delivers_payloads_or_says_unlocked(rfsep_command, rng):
    data, waveform = rng.bytes(20 * 256), WAVEFORMS["qpsk"]
    sent = waveform.modulate(Packetiser().push(np.unpackbits(np.frombuffer(data, np.uint8))))
    interference = wideband_fm(len(sent), 6)
    Radio(start=900.5, phase=2, cfo=0.004, gain=300, noise_db=-20).receive(
        sent, interference, rng
    ).tofile("in.cf32")
    assert "passed their CRC" in rfsep_command(
        "receive", "in.cf32", "--payloads", "data", "--bits", "bits.npy"
    )
    assert Path("data").read_bytes()[: 18 * 256] == data[256 : 19 * 256]
    interference.tofile("empty.cf32")
    assert "unlocked" in rfsep_command("receive", "empty.cf32", "--bits", "none.npy", fails=True)
    assert not Path("none.npy").exists()


def test_inference_imports_neither_torch_nor_gnu_radio(tmp_path):
    noise(999).tofile(tmp_path / "in.cf32")
    for module in ("torch", "gnuradio"):
        (tmp_path / f"{module}.py").write_text(f"raise ImportError(name={module!r})")
    subprocess.run(COMMAND, cwd=tmp_path, check=True)
    done = subprocess.run([*COMMAND[:3], "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert "needs GNU Radio" in done.stderr


def test_the_wrong_soi_draws_a_warning_and_missing_packets_an_error(rfsep_command, caplog):
    np.save("in.npy", transmission("ofdm", 2 * FRAME)[0])
    rfsep_command("separate", "in.npy", "out.npy", "--soi", "ofdm")
    assert "could be found" not in caplog.text
    rfsep_command("separate", "in.npy", "out.npy")
    assert "no qpsk signal could be found" in caplog.text
    error = rfsep_command("receive", "in.npy", "--soi", "ofdm", "--payloads", "p.bin", fails=True)
    assert "carries no packets" in error
    assert not Path("p.bin").exists()
