import sys
import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, channels, gr, rfsep
from scipy import signal

from graphs import run_block, source, tag
from rfsep.emitters.radio import Radio
from rfsep.waveforms import FRAME, WAVEFORMS
from rfsep.waveforms.packets import PAYLOAD_BYTES
from signals import noise, transmission, wideband_fm


def time_tag(offset, seconds):
    return tag(
        offset,
        "rx_time",
        pmt.make_tuple(pmt.from_uint64(int(seconds)), pmt.from_double(seconds % 1)),
    )


def test_prbs_through_gnu_radios_channel_model_with_a_wandering_carrier():
    graph, add, ber = gr.top_block(), blocks.add_cc(), rfsep.ber_sink("prbs")
    channel = channels.channel_model(0.1, 0.003, 1.00002, [0.3 - 0.4j], 1)
    receiver = rfsep.receiver(sample_rate=1e6)
    graph.connect(
        rfsep.soi_source(data="prbs", length=30 * FRAME),
        channel,
        channels.cfo_model(1e6, 0.01, 1e3, 1),
        add,
    )
    graph.connect(blocks.vector_source_c(wideband_fm(100_000, 9).tolist(), True), (add, 1))
    graph.connect(add, receiver, blocks.null_sink(8))
    graph.connect((receiver, 1), ber)
    graph.run()
    assert ber.bits() > 29 * 5120
    assert ber.ber() < 2e-3
    assert "locked, SINR -15 dB, offset +" in receiver.summary()
    assert receiver.cfo() == pytest.approx(0.003, abs=5e-5)


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
@pytest.mark.parametrize("turns", range(4))
def test_packets_come_out_checked_at_any_rotation(soi, turns, rng):
    payloads = rng.integers(256, size=(12 if soi == "qpsk" else 90, PAYLOAD_BYTES), dtype=np.uint8)
    payloads[3:6] = 0
    sent, reference = run_block(
        rfsep.soi_source(soi, data="input", packets=True), np.unpackbits(payloads), outputs=2
    )
    np.testing.assert_array_equal(reference.data, np.unpackbits(payloads))
    radio = Radio(start=500.5, phase=turns * np.pi / 2, cfo=1e-3, echo=(3, 0.3), noise_db=-22)
    capture = radio.receive(sent.data, noise(len(sent.data), -99), rng)
    clean, bits, pdus = run_block(
        rfsep.receiver("general", soi, packets=True), capture, outputs=2, port="pdus"
    )
    assert bits.data[: 5 * 2048].tobytes() == reference.data[2048 : 6 * 2048].tobytes()
    assert len(bits.data) >= (len(payloads) - 2) * 2048
    assert len(pdus) >= 3
    for header, payload in pdus:
        np.testing.assert_array_equal(payload, payloads[header["sequence"]])
    start = round((clean.tags("sync")[0][1]["input_offset"] + 500.5) / 16) * 16
    assert np.vdot(sent.data[start : start + 20_000], clean.data[:20_000]).real > 15_000


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_time_tags_stay_true_across_a_gap_and_a_tag_alone_resets_nothing(soi, rng):
    waveform, (sent, bits) = WAVEFORMS[soi], transmission(soi, 9 * FRAME)
    capture = Radio(start=21.3, cfo=2e-3, noise_db=-25).receive(sent, noise(8 * FRAME, -99), rng)
    capture = np.delete(capture, slice(200_000, 207_783))
    tags = [
        tag(0, "rx_rate", 1e6),
        time_tag(0, 5.9),
        time_tag(70_001, 5.970001),
        time_tag(200_000, 6.107783),
        tag(90_000, "mark"),
    ]
    clean, out, symbols, llr, status = run_block(
        rfsep.receiver("general", soi), capture, tags=tags, outputs=4, port="status"
    )
    assert len(clean.tags("lock")) == 2
    assert len(clean.tags("mark")) == 1
    assert len(clean.data) // waveform.period == len(symbols.data) // waveform.carriers
    np.testing.assert_array_equal(out.data, llr.data > 0)
    assert any(message["locked"] for message in status)
    *earlier, last = out.tags("rx_time")
    checked = [(at, when) for at, when in earlier if sum(when) < 6.09] + [last]
    assert len(checked) == 3
    for at, (whole, fraction) in checked:
        periods = ((whole + fraction - 5.9) * 1e6 + 21.3) / waveform.period
        assert periods == pytest.approx(round(periods), abs=0.03)
        first = round(periods) * waveform.bits_per_period
        ours, theirs = (
            np.float32(2 * b[3000:5000] - 1.0).view(np.complex64)
            for b in (out.data[at:], bits[first:])
        )
        assert abs(np.vdot(ours, theirs)) > 1990


def test_a_first_lock_long_after_the_start_is_found_in_the_reference():
    (sent, bits), graph = transmission("qpsk", 8 * FRAME), gr.top_block()
    capture = sent * (np.arange(len(sent)) > 5 * FRAME) + noise(len(sent), -20)
    receiver, ber = rfsep.receiver("fast"), rfsep.ber_sink(max_delay=1000)
    graph.connect(source(graph, capture.astype(np.complex64)), receiver, blocks.null_sink(8))
    graph.connect((receiver, 1), ber)
    graph.connect(source(graph, bits), (ber, 1))
    graph.run()
    assert ber.bits() > 2 * 5120
    assert (ber.errors(), ber.bits_lost()) == (0, 0)


def test_no_tag_is_dropped_in_lock():
    samples = transmission("qpsk", 8 * FRAME)[0]
    tags = [tag(offset, "mark") for offset in range(0, len(samples), 16)]
    (clean,) = run_block(rfsep.receiver("lmmse"), samples, tags=tags)
    assert len(clean.tags("mark")) == len(tags)


def test_a_long_gap_is_tagged_in_parts_that_add_up(monkeypatch):
    monkeypatch.setattr(sys.modules[rfsep.receiver.__module__], "LONGEST_GAP", FRAME)
    samples = transmission("qpsk", 16 * FRAME)[0]
    samples[2 * FRAME : 14 * FRAME] = 0
    _, bits = run_block(rfsep.receiver("lmmse"), samples, outputs=2)
    lost = [count for _, count in bits.tags("bits_lost")]
    assert len(lost) > 1
    assert sum(lost) + len(bits.data) == 16 * 5120


def test_a_live_receiver_that_is_swamped_sheds_and_keeps_its_lock():
    graph, receiver = gr.top_block(), rfsep.receiver("general", live=True, threads=1)
    graph.connect(
        rfsep.soi_source(),
        blocks.throttle(8, 2e7),
        blocks.head(8, 500 * FRAME),
        receiver,
        blocks.null_sink(8),
    )
    graph.run()
    assert receiver.shed_windows() > 0
    assert receiver.locked()


@pytest.mark.parametrize("seconds", [0.0, 7, 2.5])
def test_a_radios_tags_may_be_plain_numbers(seconds):
    samples = transmission("qpsk", 2 * FRAME)[0][3:]
    tags = [tag(0, "rx_rate", 1_000_000), tag(0, "rx_time", seconds)]
    (out,) = run_block(rfsep.receiver("lmmse"), samples, tags=tags)
    assert out.tags("rx_rate") == [(0, 1e6)]
    assert sum(out.tags("rx_time")[0][1]) == pytest.approx(seconds, abs=2e-5)


def test_the_radios_true_rate_is_used():
    sent, bits = transmission("qpsk", 3 * FRAME)
    capture = signal.resample(sent, 3 * FRAME + 96).astype("F") + noise(3 * FRAME + 96, -20)
    tags = [tag(0, "rx_rate", 1e6 * len(capture) / len(sent))]
    _, out = run_block(rfsep.receiver("fast", sample_rate=1e6), capture, tags=tags, outputs=2)
    assert len(out.data) > len(bits) - 8
    assert len(out.tags("lock")) == 1


def test_the_offset_can_be_moved_while_running():
    graph = gr.top_block()
    receiver = rfsep.receiver("fast", sample_rate=1e6, search=5e3, threads=1)
    shift = blocks.rotator_cc(2 * np.pi * 0.2)
    graph.connect(rfsep.soi_source(), shift, receiver, blocks.null_sink(8))
    graph.start()
    while (before := receiver.summary()) == "unlocked":
        time.sleep(0.01)
    receiver.set_offset(198e3)
    while not receiver.locked():
        time.sleep(0.01)
    graph.stop()
    graph.wait()
    assert "the carrier is at +200,000 Hz" in before
    assert receiver.cfo() == pytest.approx(0.2, abs=1e-5)
    with pytest.raises(ValueError, match="offset"):
        receiver.set_offset(6e5)
