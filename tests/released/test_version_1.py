"""The files beside this one were written by release 0.1.0, and must open in every later one."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from rfsep.evaluation.results import Results
from rfsep.evaluation.summary import summarise
from rfsep.separators import open_separator, separate
from rfsep.waveforms.packets import Packetiser

HERE = Path(__file__).parent
MIXTURE = (np.arange(640) % 7 - 3 + 1j * (np.arange(640) % 5 - 2)).astype(np.complex64)


def test_a_model_gives_what_it_gave():
    estimate, _ = separate(open_separator(HERE / "wavenet.onnx"), MIXTURE)
    np.testing.assert_allclose(estimate, np.load(HERE / "wavenet-output.npy"), atol=1e-5)


def test_a_checkpoint_exports_and_resumes(rfsep_command, caplog):
    shutil.copy(HERE / "wavenet.checkpoint", ".")
    rfsep_command("export", "wavenet.checkpoint", "exported.onnx")
    assert open_separator("exported.onnx").info.options["channels"] == 2
    recipe = "--interference gen:fsk:3 --arch wavenet:channels=2,layers=1 --steps 4 --batch 2"
    rfsep_command("train", *recipe.split(), "--out", "wavenet.onnx")
    assert "Resuming from step 2" in caplog.text


def test_results_are_of_the_challenges_protocol():
    results = Results.load(HERE / "results.json")
    assert (results.settings.snr_db, results.settings.stream) == (None, False)
    assert [point.errors for point in summarise(results).points] == [229, 231]


def test_packets_are_the_same_on_the_air():
    bits = Packetiser().push(np.unpackbits(np.arange(512).astype(np.uint8)))
    digest = hashlib.sha256(bits.astype(np.uint8).tobytes()).hexdigest()
    assert digest == "6e9ff4506af2bfec3ac2464368b49538377b4658e00f786341db38c78ebecc9b"


@pytest.mark.parametrize(("soi", "packets"), [("ofdm", 6), ("qpsk2", 2)])
def test_a_capture_of_packets_is_received_whole(rfsep_command, soi, packets):
    rfsep_command("receive", HERE / f"packets-{soi}.cs8", "--soi", soi, "--payloads", "data")
    assert list(Path("data").read_bytes()) == [7 * n % 251 for n in range(256 * packets)]
