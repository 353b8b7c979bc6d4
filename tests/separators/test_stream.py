import threading

import numpy as np
import pytest
from hypothesis import given, strategies

from rfsep.errors import RfsepError
from rfsep.separators import Stream, separate
from rfsep.waveforms import FRAME, WAVEFORMS
from signals import Smoother, mse_db, noise, separator_for, transmission, wideband_fm

QPSK = WAVEFORMS["qpsk"]


@given(
    strategies.integers(0, 5000),
    strategies.sampled_from([176, 320, 1024]),
    strategies.integers(1, 3000),
    strategies.integers(1, 5),
    strategies.integers(1, 3),
)
def test_windows_join_up_exactly(count, window, chunk, batch, threads):
    samples, smoother = noise(count), Smoother(QPSK)
    stream = Stream(smoother, window, llr=True, batch=batch, threads=threads)
    chunks = list(stream.run(np.split(samples, range(chunk, count, chunk))))
    joined = np.concatenate([samples[:0], *(one.estimate for one in chunks)])
    np.testing.assert_array_equal(joined, smoother.separate(samples[None]).estimate[0])
    assert sum(len(one.llr) for one in chunks) == QPSK.bit_count(count)


def test_frames_stand_alone():
    stack, smoother = noise(3000).reshape(3, 1000), Smoother(QPSK)
    np.testing.assert_array_equal(separate(smoother, stack)[0], smoother.separate(stack).estimate)


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_seams_do_not_show(soi):
    truth = transmission(soi, 40 * 10_240)[0]
    mixture = truth + wideband_fm(len(truth), 15) + noise(len(truth), 6)
    errors = abs(separate(separator_for("general", soi), mixture, window=5120)[0] - truth) ** 2
    by_position = errors[3840:-3840].reshape(-1, 2560)
    seams = np.r_[by_position[:, :80], by_position[:, -80:]]
    assert seams.mean() < 1.2 * by_position.mean()


def test_batch_and_threads_do_not_change_results():
    mixture = transmission("qpsk", 5 * FRAME)[0] + wideband_fm(5 * FRAME, 15)
    first, second = (
        np.concatenate([c.llr for c in Stream(separator_for(), llr=True, **options).run([mixture])])
        for options in ({"batch": 1, "threads": 1}, {"batch": 3, "threads": 2})
    )
    np.testing.assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("method", ["lmmse", "general"])
def test_bad_samples_cost_only_their_neighbourhood(method):
    truth = transmission("qpsk", 2 * FRAME)[0]
    mixture = truth + noise(len(truth), -15)
    mixture[[30_000, 30_001, 30_002]] = np.nan, np.inf, 1e30
    stream = Stream(separator_for(method))
    estimate = np.concatenate([chunk.estimate for chunk in stream.run([mixture])])
    assert stream.load.bad_samples == 3
    assert mse_db(estimate, truth) < -30


def test_a_live_stream_sheds_whole_windows_and_keeps_count():
    release = threading.Event()

    class Stuck(Smoother):
        def separate(self, windows):
            release.wait(30)
            return super().separate(windows)

    stream = Stream(Stuck(QPSK), 65_536, live=True, threads=1)
    for _ in range(50):
        assert stream.room > 0
        stream.push(noise(65_376))
        assert not stream.pop()
    release.set()
    chunks = list(stream.run([]))
    shed = [chunk for chunk in chunks if chunk.shed]
    assert len(shed) == stream.load.shed_windows == 47
    assert not any(chunk.estimate.any() for chunk in shed)
    assert sum(len(chunk.estimate) for chunk in chunks) == 50 * 65_376


def test_switching_to_a_separator_with_more_context_loses_nothing():
    samples, stream = noise(20_000), Stream(separator_for("none", "ofdm"), 1600)
    stream.push(samples[:7000])
    stream.switch(smoother := Smoother(WAVEFORMS["ofdm"]))
    joined = np.concatenate([chunk.estimate for chunk in stream.run([samples[7000:]])])
    np.testing.assert_array_equal(joined[:6400], samples[:6400])
    np.testing.assert_array_equal(joined[6400:], smoother.separate(samples[None])[0][0, 6400:])


@pytest.mark.parametrize(
    "options", [{"window": 160}, {"window": 175}, {"window": 10**12}, {"batch": 10**6}]
)
def test_impossible_layouts_are_refused(options):
    with pytest.raises(RfsepError, match=next(iter(options))):
        Stream(Smoother(QPSK), **options)
