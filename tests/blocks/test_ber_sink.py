import math

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, rfsep
from gnuradio.rfsep.rfsep_python import prbs15
from hypothesis import given, strategies

from graphs import run_block, tag


def random_bits(count, seed=0, ones=0.5):
    return (np.random.default_rng(seed).random(count) < ones).astype(np.uint8)


@given(strategies.integers(0, 9000), strategies.integers(0, 9000), strategies.integers(1, 3000))
def test_fixed_alignment_counts_exactly_even_at_one_half(first, second, interval):
    a, b, sink = random_bits(first, 1), random_bits(second, 2), rfsep.ber_sink("fixed", interval)
    (stream,) = run_block(sink, a, b)
    count = min(first, second)
    wrong = a[:count] != b[:count]
    assert (sink.bits(), sink.errors()) == (count, wrong.sum())
    whole = wrong[: count // interval * interval].reshape(-1, interval)
    np.testing.assert_allclose(stream.data, whole.mean(1), rtol=1e-6)


@given(strategies.integers(-20_000, 20_000), strategies.sampled_from([0, 0.01, 0.25]))
def test_finds_the_delay(delay, rate):
    sent, flips = random_bits(60_000), random_bits(60_000, 1, rate)
    received = np.r_[random_bits(max(delay, 0), 2), (sent ^ flips)[max(-delay, 0) :]]
    run_block(sink := rfsep.ber_sink(), received, sent, outputs=0)
    assert sink.locked()
    assert sink.delay() == delay
    assert sink.bits() + sink.bits_lost() == len(received)
    assert sink.bits() > 38_000
    assert sink.errors() == flips[-sink.bits() :].sum()


def test_says_unlocked_instead_of_one_half():
    sink = rfsep.ber_sink(interval=10_000)
    stream, messages = run_block(sink, random_bits(50_000, 1), random_bits(50_000, 2), port="ber")
    assert (sink.summary(), sink.bits(), sink.bits_lost()) == ("unlocked", 0, 50_000)
    assert math.isnan(sink.ber())
    assert len(stream.data) == 5
    assert np.isnan(stream.data).all()
    assert messages[0]["locked"] is False


def test_a_burst_counts_as_errors_and_a_slip_does_not():
    sent = random_bits(102_400)
    received = sent.copy()
    received[10_240:20_480] = random_bits(10_240, 1)
    burst = np.count_nonzero(received != sent)
    run_block(sink := rfsep.ber_sink(), np.delete(received, slice(51_200, 51_207)), sent, outputs=0)
    assert (sink.errors(), sink.delay(), sink.bits_lost()) == (burst, -7, 0)


def test_a_tagged_gap_may_be_longer_than_the_search():
    sent, sink = random_bits(100_000), rfsep.ber_sink(max_delay=1000)
    received = np.delete(sent, slice(10_240, 60_240))
    run_block(sink, received, sent, tags=[tag(10_240, "bits_lost", 49_990)], outputs=0)
    assert (sink.bits(), sink.errors(), sink.bits_lost()) == (50_000, 0, 49_990)


def test_a_gap_that_is_not_over_does_not_hold_up_the_reference():
    class Unlocked(gr.basic_block):
        """Tags what it swallows, as the receiver does, and then lets bits through."""

        def __init__(self):
            super().__init__("unlocked", [np.uint8], [np.uint8])
            self.set_tag_propagation_policy(gr.TPP_DONT)

        def general_work(self, inputs, outputs):
            count, passing = min(len(inputs[0]), len(outputs[0])), self.nitems_read(0) > 4e7
            if passing:
                outputs[0][:count] = inputs[0][:count]
            else:
                self.add_item_tag(0, 0, pmt.intern("bits_lost"), pmt.from_long(count))
            self.consume(0, count)
            return count * passing

    graph, sink, unlocked = gr.top_block(), rfsep.ber_sink(), Unlocked()
    source = blocks.vector_source_b(random_bits(99_991).tolist(), True)
    graph.connect(source, head := blocks.head(1, 41_000_000), unlocked, sink)
    graph.connect(head, (sink, 1))
    graph.run()
    assert sink.bits() > 900_000
    assert sink.errors() == 0


def test_the_interval_is_wilsons_and_bounds_zero_errors():
    sent = random_bits(10_000)
    run_block(clean := rfsep.ber_sink(), sent, sent, outputs=0)
    assert clean.confidence_interval() == pytest.approx((0, 3.84e-4), rel=0.01, abs=1e-12)
    assert clean.summary().startswith("BER < 3.8e-04")
    run_block(noisy := rfsep.ber_sink(), sent ^ (np.arange(10_000) % 100 == 0), sent, outputs=0)
    assert noisy.confidence_interval() == pytest.approx((0.00823, 0.01215), rel=0.01)


@given(strategies.integers(0, 40_000), strategies.permutations(range(4)))
def test_prbs_through_delays_slips_and_quarter_turns(start, turns):
    sent = 1 - 2 * np.resize(np.array(prbs15(), np.float32), 400_000)
    runs = [
        sent.view(np.complex64)[start + 9000 * i :][:5120] * np.complex64(1j**turn)
        for i, turn in enumerate(turns)
    ]
    received = (np.concatenate(runs).view(np.float32) < 0) ^ (flips := random_bits(40_960, 1, 0.05))
    run_block(sink := rfsep.ber_sink("prbs"), received, tags=[tag(99, "bits_lost", 500)], outputs=0)
    assert (sink.bits(), sink.errors(), sink.bits_lost()) == (40_960, flips.sum(), 500)


@given(strategies.integers(5000, 6024), strategies.integers(1, 16_000))
def test_prbs_after_a_slip_anywhere_in_a_block(at, lost):
    sent = np.resize(np.array(prbs15(), np.uint8), 100_000)
    received = np.delete(sent, slice(at, at + 2 * lost))[:60_000]
    run_block(sink := rfsep.ber_sink("prbs"), received, outputs=0)
    assert sink.errors() < 600
    assert sink.bits_lost() <= 1024


@pytest.mark.parametrize("alignment", ["auto", "fixed"])
def test_packed_bytes_are_an_error(alignment, rng):
    sink, sent = rfsep.ber_sink(alignment), rng.integers(256, size=100_000, dtype=np.uint8)
    with pytest.raises(ValueError, match="Unpack K Bits"):
        run_block(sink, sent ^ np.uint8(8), sent, outputs=0)
    assert (sink.bits(), "BER" in sink.summary()) == (0, False)
