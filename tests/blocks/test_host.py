"""However the program ends, it keeps its status and its files, and the recorder its samples."""

import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import sigmf

from rfsep.recordings import open_recording
from signals import foreign_model

RECORDING = """
import sys, time
from gnuradio import blocks, gr, rfsep
graph, ramp = gr.top_block(), blocks.vector_source_c(list(range(1000)), True)
graph.connect(ramp, blocks.throttle(8, 1e6), rfsep.sigmf_sink("a", 1e6, 9e8))
"""


def python(program, folder, **options):
    command = [sys.executable, "-c", program]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=60, **options
    )


def assert_an_incomplete_ramp(folder):
    names = sorted(file.name for file in folder.iterdir())
    assert names == ["a.incomplete.sigmf-data", "a.incomplete.sigmf-meta"]
    sigmf.fromfile(folder / names[1]).validate()
    recording = open_recording(folder / names[0])
    assert (recording.sample_rate, recording.frequency_hz) == (1e6, 9e8)
    np.testing.assert_array_equal(recording.read(), np.arange(len(recording)) % 1000)
    return recording


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, None]
)
def test_the_recording_survives_the_end_of_the_process(tmp_path, how):
    program = (
        RECORDING
        + """
import signal  # a shell that runs the tests in the background has these two ignored
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
graph.start()
sys.stdin.read()"""
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=tmp_path, stdin=subprocess.PIPE
    ) as child:
        while not any(file.stat().st_size > 1e5 for file in tmp_path.iterdir()):
            time.sleep(0.02)
        child.send_signal(how) if how else child.stdin.close()
        assert child.wait(30) == -(how or 0)
    assert len(assert_an_incomplete_ramp(tmp_path)) > 12_000


def test_a_full_disk_keeps_what_fitted(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8_000_003, 8_000_003))

    done = python(RECORDING + "graph.run()", tmp_path, preexec_fn=limit_files)
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert len(assert_an_incomplete_ramp(tmp_path)) == 1_000_000


@pytest.mark.parametrize(("factor", "asked", "status"), [(1, 0, 0), (1, 3, 3), (np.nan, 0, 1)])
def test_leaving_with_a_graph_running(tmp_path, factor, asked, status):
    foreign_model(tmp_path / "model.onnx", factor=factor)
    program = f"""
import atexit, sys, time
atexit.register(print, "early handler")
from gnuradio import blocks, gr, rfsep
atexit.register(print, "late handler")
notes = open("notes", "w")
notes.write("unflushed")
graph, block = gr.top_block(), rfsep.separator("model.onnx", check_sync=False)
graph.connect(rfsep.soi_source(), block, blocks.null_sink(8))
graph.start()
while not (block.latency_s() or block._failed):
    time.sleep(0.01)
sys.exit({asked})"""
    done = python(program, tmp_path)
    assert (done.returncode, "returned NaN" in done.stderr) == (status, status == 1)
    assert done.stdout.endswith("late handler\nearly handler\n")
    assert (tmp_path / "notes").read_text() == "unflushed"


def test_a_graph_runs_on_in_a_thread_after_the_main_one_has_ended(tmp_path):
    program = """
import threading
from gnuradio import blocks, gr, rfsep
graph, sink = gr.top_block(), blocks.vector_sink_c()
graph.connect(rfsep.soi_source(length=500_000), rfsep.separator("lmmse"), sink)
def work():
    threading.main_thread().join()
    graph.run()
    print(len(sink.data()))
threading.Thread(target=work).start()"""
    done = python(program, tmp_path)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "500000")
