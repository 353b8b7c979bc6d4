import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from rfsep import processes
from rfsep.evaluation import timing
from rfsep.separators import Stream, open_separator
from rfsep.waveforms import FRAME, get_waveform


@pytest.fixture
def helpers(monkeypatch):
    """With one helper ready."""
    monkeypatch.setattr(processes, "core_count", lambda: 2)
    fresh = processes.Helpers()
    with crowded(fresh):
        while fresh.call(os.getpid) == os.getpid():
            time.sleep(0.01)
    yield fresh
    monkeypatch.setattr(processes, "core_count", lambda: 1)
    for helper in fresh._idle:
        helper.close()


@contextmanager
def crowded(helpers):
    """While another call runs in this process."""
    began, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(helpers.call, lambda: began.set() or done.wait())
        began.wait()
        try:
            yield
        finally:
            done.set()


def test_calls_that_do_not_overlap_start_no_process():
    fresh = processes.Helpers()
    assert {fresh.call(os.getpid) for _ in range(100)} == {os.getpid()}
    assert fresh.count == 0


def test_a_helpers_time_counts_as_the_callers(helpers):
    with crowded(helpers):
        own, all_told = time.thread_time(), processes.work_time()
        assert helpers.call(sum, range(10**7)) == 10**7 * (10**7 - 1) // 2
        assert processes.work_time() - all_told > 5 * (time.thread_time() - own)


def test_a_call_survives_its_helper(helpers):
    with crowded(helpers):
        os.kill(helpers.call(os.getpid), signal.SIGKILL)
        assert helpers.call(os.getpid) == os.getpid()


def test_an_error_is_raised_in_the_caller(helpers):
    with crowded(helpers), pytest.raises(ValueError, match="invalid literal"):
        helpers.call(int, "one")


def test_what_cannot_be_sent_runs_here(helpers):
    with crowded(helpers):
        assert helpers.call(lambda: os.getpid()) == os.getpid()


def test_joint_detection_gives_the_same_bits_in_a_helper(helpers, monkeypatch):
    monkeypatch.setattr("rfsep.separators.auto.helpers", helpers)
    mixture = timing.mixture(get_waveform("qpsk"), timing.DIGITAL_INTERFERER)[: 2 * FRAME]

    def llr():
        stream = Stream(open_separator("auto", "qpsk", "cpu"), llr=True, threads=1)
        chunks = list(stream.run([mixture]))
        assert "OFDM" in chunks[0].interferer
        return np.concatenate([chunk.llr for chunk in chunks])

    here, (helper,) = llr(), helpers._idle
    with crowded(helpers):
        assert np.array_equal(llr(), here)
    assert helpers._idle == [helper]
