import numpy as np
import pytest
from gnuradio import rfsep
from hypothesis import given, strategies

from graphs import run_block
from signals import noise


@given(strategies.integers(1, 9000), strategies.integers(1, 9000), strategies.integers(1, 3000))
def test_is_exact_for_any_lengths(first, second, interval):
    a, b, count = noise(first, seed=1), noise(second, seed=2), min(first, second)
    (stream,) = run_block(sink := rfsep.mse_sink(interval), a, b)
    errors = abs(a[:count] - b[:count]) ** 2
    assert (sink.samples(), sink.mse()) == (count, pytest.approx(errors.mean(), rel=1e-5))
    whole = errors[: count // interval * interval].reshape(-1, interval)
    np.testing.assert_allclose(stream.data, whole.mean(1), rtol=1e-4)


def test_interval_recent_figure_and_message():
    samples, sink = noise(40_000, -10), rfsep.mse_sink(400)
    stream, messages = run_block(sink, samples, 0 * samples, port="mse")
    low, high = sink.confidence_interval()
    assert (high - low) / 2 == pytest.approx(1.96 * 0.1 / 200, rel=0.2)
    assert sink.recent_mse() == pytest.approx(stream.data[-1])
    assert messages[-1]["mse_db"] == pytest.approx(-10, abs=0.5)
