import gc
import time
import weakref

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, rfsep
from hypothesis import given, strategies
from threadpoolctl import threadpool_info

from graphs import Tap, run_block, source, tag
from rfsep.errors import RfsepError
from rfsep.separators import open_separator, separate
from rfsep.waveforms import FRAME, WAVEFORMS
from signals import (
    Failing,
    Smoother,
    foreign_model,
    noise,
    separator_for,
    transmission,
    wideband_fm,
)

QPSK = WAVEFORMS["qpsk"]


@pytest.mark.parametrize("count", [0, 1, FRAME - 1, FRAME, FRAME + 1, 5 * FRAME // 2])
@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_n_samples_in_give_the_librarys_n_out(soi, count):
    mixture = transmission(soi, count)[0] + wideband_fm(3 * FRAME, 10)[:count]
    estimate, bits, llr, rest = run_block(rfsep.separator("general", soi), mixture, outputs=4)
    expected, expected_llr = separate(separator_for("general", soi), mixture)
    np.testing.assert_array_equal(estimate.data, expected)
    np.testing.assert_array_equal(llr.data, expected_llr)
    np.testing.assert_array_equal(bits.data, expected_llr > 0)
    np.testing.assert_array_equal(rest.data, mixture - expected)


@given(
    strategies.data(),
    strategies.integers(1, 4000),
    strategies.integers(1, 2000),
    strategies.integers(1, 6),
)
def test_any_length_chunking_batch_and_tags(data, count, chunk, batch):
    offsets = data.draw(strategies.sets(strategies.integers(0, count - 1), max_size=5))
    offsets = sorted(offsets | {0, count - 1, min(431, count - 1), min(432, count - 1)})
    samples, smoother = noise(count), Smoother(QPSK)
    block = rfsep.separator(smoother, window=512, batch=batch)
    (out,) = run_block(block, samples, tags=[tag(at, "mark", at) for at in offsets], chunk=chunk)
    np.testing.assert_array_equal(out.data, smoother.separate(samples[None]).estimate[0])
    assert out.tags("mark") == [(at, at) for at in offsets]


def test_input_minus_output_does_not_deadlock():
    graph, subtract, samples = gr.top_block(), blocks.sub_cc(), noise(300_001)
    graph.connect(mixture := source(graph, samples), (subtract, 0))
    graph.connect(mixture, rfsep.separator("none"), (subtract, 1))
    difference = Tap(graph, subtract)
    gc.collect()  # nothing here holds on to the separator
    graph.run()
    np.testing.assert_array_equal(difference.data, 0 * samples)


def test_references_that_branch_off_early_with_the_largest_batch():
    graph, count = gr.top_block(), 300 * FRAME + 800
    soi, ber, mse = rfsep.soi_source("ofdm", length=count), rfsep.ber_sink(), rfsep.mse_sink()
    graph.connect(soi, separator := rfsep.separator("lmmse", "ofdm", batch=64), mse)
    graph.connect(separator, rfsep.matched_filter("ofdm"), ber)
    graph.connect(soi, (mse, 1))
    graph.connect((soi, 1), (ber, 1))
    graph.run()
    assert (mse.samples(), ber.bits(), ber.errors()) == (count, count // 80 * 112, 0)


def test_a_finished_flowgraphs_blocks_are_freed():
    run_block(block := rfsep.separator("none"), noise(10))
    reference = weakref.ref(block)
    del block
    gc.collect()
    rfsep.matched_filter()
    gc.collect()
    assert reference() is None


def test_an_error_ends_an_endless_flowgraph_and_reaches_the_caller():
    graph = gr.top_block()
    graph.connect(rfsep.soi_source(), rfsep.separator(Failing(QPSK)), blocks.null_sink(8))
    with pytest.raises(RuntimeError, match="the separator broke"):
        graph.run()


def test_an_unsynchronised_input_is_an_error_unless_allowed():
    samples = transmission("qpsk", 2 * FRAME)[0][7:]
    with pytest.raises(RfsepError, match="receiver block"):
        run_block(rfsep.lmmse(), samples)
    assert len(run_block(rfsep.lmmse(check_sync=False), samples)[0].data) == len(samples)


def test_stop_restart_lock_and_unlock():
    graph, soi, mse = gr.top_block(), rfsep.soi_source(), rfsep.mse_sink()
    graph.connect(soi, rfsep.separator("fast"), mse)
    graph.connect(soi, (mse, 1))
    for _ in range(2):
        graph.start()
        for _ in range(2):
            seen = mse.samples()
            while mse.samples() < seen + 5 * FRAME:
                time.sleep(0.01)
            assert mse.mse_db() < -30
            graph.lock()
            graph.unlock()
        graph.stop()
        graph.wait()
        mse.reset()


def test_the_method_switches_while_running_and_a_bad_one_changes_nothing(tmp_path):
    graph, block, probe = gr.top_block(), rfsep.separator("none"), blocks.probe_signal_c()
    graph.connect(blocks.vector_source_c([1] * 1000, True), block, probe)
    graph.start()
    with pytest.raises(RfsepError):
        block.set_method("missing.onnx")
    (broken := tmp_path / "broken.py").write_text("import missing")
    block.to_basic_block()._post(pmt.intern("method"), pmt.intern(f"{broken}:Mine"))
    block.to_basic_block()._post(
        pmt.intern("method"), pmt.intern(str(foreign_model(tmp_path / "half.onnx")))
    )
    while probe.level() != 0.5:
        time.sleep(0.01)
    graph.stop()
    graph.wait()
    assert block.provider().endswith("ExecutionProvider")


@pytest.mark.parametrize("live", [False, True])
def test_only_a_live_stream_sheds_load(live):
    class Slow(Smoother):
        def separate(self, windows):
            time.sleep(0.02)
            return super().separate(windows)

    block = rfsep.separator(Slow(QPSK), window=16_384, threads=1, live=live)
    out, status = run_block(block, noise(500_000), port="status")
    assert len(out.data) == 500_000
    assert len(out.tags("shed")) == block.shed_windows()
    assert (block.shed_windows() > 0) == live
    assert np.count_nonzero(out.data == 0) == sum(length for _, length in out.tags("shed"))
    assert live or status[-1]["latency_s"] >= 0.02  # no window can take less than its sleep


@pytest.mark.parametrize(("form", "method"), [(None, "lmmse:"), ("block", "lmmse-block:")])
def test_the_lmmse_block_is_the_method_of_that_name(tmp_path, form, method):
    np.save(path := tmp_path / "fm.npy", wideband_fm(20_000, 0))
    (out,) = run_block(rfsep.lmmse("qpsk", path, form), mixture := noise(9000))
    np.testing.assert_allclose(
        out.data, separate(open_separator(f"{method}{path}"), mixture)[0], atol=1e-4
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rfsep.separator(soi="psk"), "soi must be one of"),
        (lambda: rfsep.separator(device="gpu"), "device must be"),
        (lambda: rfsep.separator(window=2000), "twice this separator's context"),
        (lambda: rfsep.lmmse(form="block"), "needs a recording"),
        (lambda: rfsep.soi_source(frame_length=10), "frame_length must be from 16"),
        (lambda: rfsep.soi_source(data="pdus", length=10), "their own length"),
        (lambda: rfsep.interference_source("missing.cf32"), "no such file"),
        (lambda: rfsep.interference_source(sinr_db=float("nan")), "sinr_db"),
        (lambda: rfsep.matched_filter(noise_variance=-1), "noise_variance"),
        (lambda: rfsep.receiver("lmmse", "ofdm:prefix=0"), "cyclic prefix"),
        (lambda: rfsep.receiver(window=2000), "window must be at least"),
        (lambda: rfsep.ber_sink("sometimes"), "alignment must be"),
        (lambda: rfsep.mse_sink(0), "interval"),
    ],
)
def test_wrong_parameters_fail_in_the_constructor(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_blas_is_serial_in_a_block_after_the_library_has_run():
    threads = []

    class Watching(Smoother):
        def separate(self, windows):
            pools = [one for one in threadpool_info() if one["user_api"] == "blas"]
            threads.extend(one["num_threads"] for one in pools)
            return super().separate(windows)

    separate(Watching(QPSK), noise(500))
    run_block(rfsep.separator(Watching(QPSK)), noise(500))
    assert min(threads[len(threads) // 2 :]) == 1
