"""No command harms an input or another's file, and pipes serve as files."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from rfsep.recordings import open_recording
from rfsep.separators import separate
from rfsep.separators.catalogue import shipped_path
from rfsep.waveforms import FRAME
from signals import separator_for, transmission, wideband_fm

RFSEP = [sys.executable, "-m", "rfsep"]
AB = ["ab", "--interference", "in.cf32", "--method", "lmmse", "--frames", "1", "--sinr=-9"]


@pytest.fixture
def mixture(rfsep_command):
    samples = transmission("qpsk", 3 * FRAME)[0] + wideband_fm(3 * FRAME, 10)
    samples.tofile("in.cf32")
    return samples


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("separate in.cf32 soi.cf32 --soi soi.cf32 --method lmmse", "also an input"),
        ("separate in.cf32 soi.cf32 --method lmmse:soi.cf32", "also an input"),
        ("separate in.cf32 about.sigmf-data", "describes an input"),
        ("receive in.cf32 --payloads about.sigmf-meta", "describes an input"),
        ("separate in.cf32 - --bits -", "same name"),
        ("separate in.cf32 /proc/out.cf32", "cannot be written"),
        ("train --interference in.cf32 --from m.previous.onnx --out m.onnx", "also an input"),
        ("demo --interference in.cf32 --out in.cf32", "also an input"),
        ("bench --method m.previous.onnx --out m.previous.onnx", "also an input"),
        (" ".join([*AB, "--out", "page", "--overwrite"]), "not written by rfsep"),
        (" ".join([*AB, "--out", "sheet"]), "not written by rfsep"),
    ],
)
def test_nothing_of_the_users_is_replaced(rfsep_command, mixture, line, cause):
    mixture.tofile("soi.cf32")
    Path("about.sigmf-meta").write_text(json.dumps({"global": {"core:dataset": "in.cf32"}}))
    Path("m.previous.onnx").write_bytes(shipped_path("fast", "qpsk").read_bytes())
    for file in (Path("page/report.html"), Path("sheet/results.csv")):
        file.parent.mkdir()
        file.write_text("mine")
    before = contents()
    assert cause in rfsep_command(*line.split(), fails=True)
    assert contents() == before


def test_a_rerun_that_fails_leaves_the_finished_report(rfsep_command, mixture):
    rfsep_command(*AB, "--out", "out")
    Path("second.py").write_text(
        "from rfsep.separators import Separation, Separator\n"
        "class Fails(Separator):\n"
        "    def separate(self, windows):\n"
        "        return Separation(windows * (1 if windows.std() > 2 else float('nan')))\n"
    )
    before = contents()
    again = ["--method=second.py:Fails", "--sinr=-9,9", "--overwrite", "--out", "out"]
    assert "NaN" in rfsep_command(*AB, *again, fails=True)
    assert contents().items() > before.items()


def test_a_rerun_clears_only_its_own_stale_files(rfsep_command, mixture):
    for name in (".out.cf32.123.partial", ".other.cf32.123.partial"):
        Path(name).write_text("left by a kill")
    rfsep_command("separate", "in.cf32", "out.cf32")
    assert [file.name for file in Path().glob(".*")] == [".other.cf32.123.partial"]


def test_standard_input_and_output(mixture):
    expected, llr = separate(separator_for("fast"), mixture)
    for outputs, wanted in ((["-"], expected), (["/dev/null", "--bits", "-"], llr > 0)):
        command = [*RFSEP, "separate", "-", *outputs, "--format=cf32", "--method=fast"]
        done = subprocess.run(command, input=mixture.tobytes(), capture_output=True, check=True)
        assert done.stdout == wanted.tobytes()
    assert [*contents()] == [Path("in.cf32")]


def test_fifos_with_resampling_give_what_files_do(rfsep_command, mixture):
    options = "--method=none", "--no-check-sync", "--rate=2e6", "--resample=1.9999e6"
    rfsep_command("separate", "in.cf32", "file.cf32", *options)
    os.mkfifo("a.cf32")
    os.mkfifo("b")
    received = []
    ends = [
        threading.Thread(target=lambda: Path("a.cf32").write_bytes(mixture.tobytes())),
        threading.Thread(target=lambda: received.append(Path("b").read_bytes())),
    ]
    for end in ends:
        end.start()
    rfsep_command("separate", "a.cf32", "b", *options)
    for end in ends:
        end.join()
    np.testing.assert_allclose(
        np.frombuffer(received[0], "F"), open_recording("file.cf32").read(), atol=2e-3
    )


def test_a_reader_that_leaves_ends_the_command_quietly(mixture):
    command = [*RFSEP, "separate", "in.cf32", "-", "--method=none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.read(8)
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)
