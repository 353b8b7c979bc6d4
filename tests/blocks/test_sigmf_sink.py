import json
import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, rfsep

from graphs import run_block, tag
from rfsep.errors import RfsepError
from rfsep.recordings import open_recording
from signals import Failing, noise


def test_records_and_does_not_overwrite(tmp_path):
    path, samples = tmp_path / "a.sigmf-data", noise(300_001)
    run_block(rfsep.sigmf_sink(path, 2e6, 915e6), samples, outputs=0)
    recording = open_recording(path)
    np.testing.assert_array_equal(recording.read(), samples)
    assert (recording.sample_rate, recording.frequency_hz) == (2e6, 915e6)
    with pytest.raises(RfsepError, match="exists"):
        rfsep.sigmf_sink(path, 2e6)


def test_a_second_run_and_an_overflow_lose_nothing(tmp_path):
    sink = rfsep.sigmf_sink(tmp_path / "a", 2e6, overwrite=True)
    for count in (500, 900):
        run_block(sink, noise(count), tags=[tag(0, "rx_time"), tag(300, "rx_time")], outputs=0)
    assert [part.length for part in open_recording(tmp_path / "a").parts] == [300, 200]
    assert len(open_recording(tmp_path / "a-2")) == 900


def test_a_failed_flowgraph_leaves_no_file_that_looks_complete(tmp_path):
    graph, sink = gr.top_block(), rfsep.sigmf_sink(tmp_path / "a.cf32", 2e6)
    separator = rfsep.separator(Failing(None))
    graph.connect(source := rfsep.soi_source(), separator, blocks.null_sink(8))
    graph.connect(source, sink)
    with pytest.raises(RuntimeError):
        graph.run()
    assert [file.name for file in tmp_path.iterdir()] == ["a.incomplete.cf32"]
    with pytest.raises(RfsepError, match=r"incomplete.cf32 exists"):
        rfsep.sigmf_sink(tmp_path / "a.cf32", 2e6)


def test_the_radios_tags_give_the_rate_and_each_captures_frequency(tmp_path):
    tags = [tag(0, "rx_rate", 1.923e6), tag(0, "rx_freq", 1e8), tag(300, "rx_freq", 2e8)]
    tags += [tag(300, "rx_rate", 1.923e6), tag(700, "rx_rate", 4e6)]
    run_block(rfsep.sigmf_sink(tmp_path / "a", 1.9e6), noise(1000), tags=tags, outputs=0)
    first = json.loads((tmp_path / "a.sigmf-meta").read_text())
    assert first["global"]["core:sample_rate"] == 1.923e6
    assert [tuple(sorted(one.values())) for one in first["captures"]] == [(0, 1e8), (300, 2e8)]
    second = open_recording(tmp_path / "a-2")
    assert (len(second), second.sample_rate, second.frequency_hz) == (300, 4e6, 2e8)


def test_another_flowgraphs_failure_marks_nothing(tmp_path):
    good, bad = gr.top_block(), gr.top_block()
    good.connect(blocks.vector_source_c([1] * 99, True), slow := blocks.throttle(8, 1e6))
    good.connect(slow, rfsep.sigmf_sink(tmp_path / "a.npy", 1e6))
    bad.connect(rfsep.soi_source(), rfsep.separator(Failing(None)), blocks.null_sink(8))
    good.start()
    bad.start()
    gr.top_block_wait_unlocked(bad._impl)
    while not any(tmp_path.iterdir()):
        time.sleep(0.01)
    good.stop()
    good.wait()
    with pytest.raises(RuntimeError):
        bad.wait()
    assert [file.name for file in tmp_path.iterdir()] == ["a.npy"]
    assert np.load(tmp_path / "a.npy").all()


def test_tags_of_any_type_and_many_captures(tmp_path):
    tags = [tag(0, "rx_rate", 250_000), tag(0, "rx_freq", pmt.from_uint64(433_000_000))]
    tags += [tag(5, "rx_rate", "fast"), *(tag(at, "rx_time", 1.5) for at in range(0, 10_000, 5))]
    run_block(rfsep.sigmf_sink(tmp_path / "a", 1e6), noise(10_000), tags=tags, outputs=0)
    recording = open_recording(tmp_path / "a")
    assert recording.sample_rate == 250_000
    assert recording.captures == dict.fromkeys(range(0, 10_000, 5), 433e6)


def test_a_new_frequency_is_recorded_and_a_taken_name_is_skipped(tmp_path):
    sink = rfsep.sigmf_sink(tmp_path / "a", 1e6, 1e8)
    run_block(sink, noise(10), outputs=0)
    (tmp_path / "a-2.sigmf-data").write_text("another's")
    sink.set_frequency_hz(2e8)
    run_block(sink, noise(10), outputs=0)
    assert [open_recording(tmp_path / name).frequency_hz for name in ("a", "a-3")] == [1e8, 2e8]
