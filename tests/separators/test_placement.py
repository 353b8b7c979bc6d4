"""The choice of device, with CPU sessions that stand in for a GPU's."""

import logging
import time

import numpy as np
import pytest

from rfsep.errors import RfsepError
from rfsep.separators import Stream, open_separator, placement, runtime, separate
from rfsep.waveforms import FRAME
from signals import foreign_model, noise


@pytest.fixture
def cuda_is_listed(monkeypatch):
    providers = [runtime.CUDA, runtime.CPU]
    monkeypatch.setattr(runtime.onnxruntime(), "get_available_providers", lambda: providers)


class FakeGpu:
    """It has memory for `room` windows of a gigabyte each."""

    def __init__(self):
        self.room, self.fault, self.pause_s, self.tells = 64, "", 0, True
        self.sessions, self.batches = 0, []

    def free_memory(self, _gpu):
        return 1e9 * (self.room - bool(self.batches)) if self.tells else None

    def run(self, names, feed):
        (rows,) = map(len, feed.values())
        if self.fault or rows > self.room:
            raise RuntimeError(self.fault or "Failed to allocate memory for requested buffer")
        self.batches.append(rows)
        time.sleep(self.pause_s)
        return self.session.run(names, feed)


@pytest.fixture
def gpu(cuda_is_listed, monkeypatch):
    fake, really_open = FakeGpu(), runtime.open_session

    def open_session(path, gpu=None, dimensions=None):
        if gpu is None:
            return really_open(path, None, dimensions)
        fake.sessions, fake.session = fake.sessions + 1, really_open(path, None, dimensions)
        return fake

    monkeypatch.setattr(runtime, "open_session", open_session)
    monkeypatch.setattr(placement, "free_memory", fake.free_memory)
    return fake


@pytest.fixture
def model(tmp_path):
    return foreign_model(tmp_path / "half.onnx")


def test_cuda_that_is_listed_but_does_not_start(cuda_is_listed, caplog):
    with caplog.at_level(logging.INFO, "rfsep"):
        assert open_separator("fast", device="auto:63").device == "cpu"
    assert "CUDA did not start" in caplog.text
    assert "runs on CPUExecutionProvider" in caplog.text
    with pytest.raises(RfsepError, match="nvidia-smi"):
        open_separator("fast", device="cuda:63")


def test_cuda_with_the_cpu_wheel_names_the_remedy(monkeypatch):
    monkeypatch.setattr(runtime.onnxruntime(), "get_available_providers", lambda: [runtime.CPU])
    with pytest.raises(RfsepError, match="pip install onnxruntime-gpu"):
        open_separator("fast", device="cuda")


def test_a_gpu_that_fails_at_its_first_run_is_not_trusted(gpu, model, caplog):
    gpu.fault = "cuDNN is missing"
    assert open_separator(model).device == "cpu"
    assert "cuDNN is missing" in caplog.text
    with pytest.raises(RfsepError, match="cuDNN is missing"):
        open_separator(model, device="cuda")


@pytest.mark.parametrize(("room", "batch", "threads"), [(2, 1, 1), (24, 8, 2), (500, 32, 2)])
def test_the_batch_suits_the_free_memory(gpu, model, room, batch, threads):
    gpu.room = room
    stream = Stream(open_separator(model, device="cuda"))
    assert (stream.batch, stream.load.threads) == (batch, threads)


def test_the_batch_is_halved_until_it_fits_in_one_session(gpu, model):
    gpu.room, gpu.tells, samples = 1, False, noise(9 * FRAME + 77)
    separator = open_separator(model, device="cuda")
    np.testing.assert_array_equal(separate(separator, samples)[0], samples / 2)
    assert (separator.batch, gpu.sessions) == (1, 1)


def test_a_lone_window_is_not_padded(gpu, model):
    stream = Stream(open_separator(model, device="cuda"), live=True)
    assert list(stream.run([noise(FRAME)]))
    assert set(gpu.batches) == {1}


def test_a_slower_gpu_is_left_unless_it_was_asked_for(gpu, model, caplog):
    gpu.pause_s = 0.3
    with caplog.at_level(logging.INFO, "rfsep"):
        assert Stream(open_separator(model), live=True).separator.device == "cpu"
    assert "as fast as the GPU" in caplog.text
    assert Stream(open_separator(model, device="cuda"), live=True).separator.device == "cuda:0"
