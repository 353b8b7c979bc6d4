import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, rfsep

from graphs import Tap
from rfsep.arrays import decibels, power
from rfsep.dsp.tones import tone
from signals import noise


def play(block, count):
    graph = gr.top_block()
    graph.connect(block, head := blocks.head(8, count))
    tap = Tap(graph, head)
    graph.run()
    return tap.data


@pytest.mark.parametrize("length", [777, 1_100_000])
def test_loops_at_the_sinr(tmp_path, length):
    (samples := 0.01 * noise(length)).tofile(tmp_path / "a.cf32")
    played = play(rfsep.interference_source(tmp_path / "a.cf32", -20), length + 5000)
    np.testing.assert_allclose(
        played, np.resize(samples, len(played)) * 10 / power(samples) ** 0.5, rtol=1e-3
    )


def test_each_frame_is_a_new_piece_at_a_new_phase(tmp_path):
    np.save(tmp_path / "ramp.npy", np.arange(1, 5001).astype(complex))
    block = rfsep.interference_source(tmp_path / "ramp.npy", 0, frames=True, frame_length=100)
    frames = play(block, 5000).reshape(50, 100)
    np.testing.assert_allclose(np.diff(abs(frames)), 3**0.5 / 5000, rtol=0.01)
    assert len(set(abs(frames[:, 0]).round(4))) > 45
    assert abs(np.mean(frames / abs(frames))) < 0.3


def test_centring_and_shift(tmp_path):
    np.save(tmp_path / "a.npy", tone(0.25, 4000))
    played = play(
        rfsep.interference_source(tmp_path / "a.npy", 0, centre=True, shift=0.01), 300_000
    )
    np.testing.assert_allclose(played, tone(0.01, 300_000), atol=0.05)


def test_sinr_changes_while_running_by_setter_and_message():
    graph, block = gr.top_block(), rfsep.interference_source("gen:white", 0)
    graph.connect(block, probe := blocks.stream_to_vector(8, 4096))
    graph.connect(probe, latest := blocks.probe_signal_vc(4096))
    graph.start()

    def wait_for(level_db):
        while abs(decibels(power(np.array(latest.level()))) - level_db) > 0.5:
            time.sleep(0.01)

    block.set_sinr_db(-20)
    wait_for(20)
    for message in (pmt.intern("junk"), pmt.cons(pmt.intern("value"), pmt.from_double(10))):
        block.to_basic_block()._post(pmt.intern("sinr_db"), message)
    wait_for(-10)
    graph.stop()
    graph.wait()
    assert block.sinr_db() == 10


def test_thermal_noise_and_the_setters(tmp_path):
    tone(0.1, 1000).tofile(path := tmp_path / "tone.cf32")
    graph, source = gr.top_block(), rfsep.interference_source("gen:fsk", 0, snr_db=20)
    source.set_source(path)
    source.set_shift(0.05)
    graph.connect(source, head := blocks.head(8, 100_000))
    out = Tap(graph, head)
    graph.run()
    assert decibels(power(out.data - tone(0.15, 100_000))) == pytest.approx(-20, abs=0.1)
