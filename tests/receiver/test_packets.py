"""Packets and bursts, from the source block to the receiver and its command."""

from pathlib import Path

import numpy as np
import pytest
from gnuradio import blocks, gr, pdu, rfsep

from graphs import Tap, run_block
from rfsep.emitters.radio import Radio
from rfsep.receiver import Receiver
from rfsep.waveforms import FRAME, get_waveform
from rfsep.waveforms.packets import (
    PACKET_BITS,
    PAYLOAD_BITS,
    PAYLOAD_BYTES,
    Depacketiser,
    Packetiser,
)
from rfsep.waveforms.streams import burst
from signals import noise, separator_for, transmission

PAYLOADS = np.random.default_rng(0).integers(256, size=(12, PAYLOAD_BYTES), dtype=np.uint8)
SOIS = ["qpsk", "ofdm", "qam16", "8psk:sps=6.4", "qpsk:sps=4,differential=1"]


def on_air(soi="qpsk"):
    samples = burst(get_waveform(soi), Packetiser().push(np.unpackbits(PAYLOADS)))
    return samples + noise(len(samples), -25)


def payloads_in(capture, soi, **options):
    receptions = list(
        Receiver(separator_for("general", soi), packets=True, **options).run([capture])
    )
    intact = [one for r in receptions for one in r.packets if one.number is not None]
    return b"".join(packet.payload for packet in intact), receptions


@pytest.mark.parametrize("soi", SOIS)
def test_pdus_go_out_as_bursts_and_each_comes_back(soi, rng):
    graph, source = gr.top_block(), rfsep.soi_source(soi, data="pdus", packets=True)
    stream = blocks.vector_source_b(PAYLOADS[:6].ravel().tolist())
    tagger = blocks.stream_to_tagged_stream(1, 1, PAYLOAD_BYTES, "length")
    graph.connect(stream, tagger, to_pdu := pdu.tagged_stream_to_pdu(gr.types.byte_t, "length"))
    graph.msg_connect(to_pdu, "pdus", source, "pdus")
    sent = Tap(graph, source)
    graph.run()
    lengths, samples = sent.tags("packet_len"), sent.data
    assert [at for at, _ in sent.tags("tx_sob")] == [at for at, _ in lengths]
    assert [at for at, _ in sent.tags("tx_eob")] == [at + count - 1 for at, count in lengths]
    assert sum(count for _, count in lengths) == len(samples)

    heard = []
    for at, count in lengths:
        radio = Radio(start=rng.random(), phase=rng.uniform(0, 7), gain=rng.uniform(0.5, 2))
        alone = np.pad(samples[at : at + count], (rng.integers(500, 30_000), 100))
        heard.append(radio.receive(alone, 0 * alone, rng))
    heard = np.concatenate(heard)
    capture = Radio(cfo=-0.02, noise_db=-22).receive(heard, 0 * heard, rng)
    assert payloads_in(capture, soi)[0] == PAYLOADS[:6].tobytes()


@pytest.mark.parametrize("soi", SOIS)
def test_an_inverted_spectrum_is_found(soi):
    payloads, receptions = payloads_in(1j * on_air(soi).conj(), soi)
    assert payloads == PAYLOADS.tobytes()
    assert receptions[0].inverted


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
def test_prbs_shows_an_inversion_too(soi):
    graph, ber = gr.top_block(), rfsep.ber_sink("prbs")
    receiver = rfsep.receiver("fast", soi)
    graph.connect(
        rfsep.soi_source(soi, data="prbs", length=2 * FRAME),
        blocks.conjugate_cc(),
        receiver,
        blocks.null_sink(8),
    )
    graph.connect((receiver, 1), ber)
    graph.run()
    assert ber.bits() > 9000
    assert ber.errors() == 0


@pytest.mark.parametrize("turns", range(4))
def test_the_first_output_has_the_right_rotation_at_a_short_window(turns):
    sent = on_air()[5000:]
    first = payloads_in(sent * np.complex64(1j**turns), "qpsk", window=5120)[1][0]
    truth = sent[round(first.offset) :][: len(first.estimate)]
    assert np.vdot(truth, first.estimate).real > 0.9 * len(truth)


def test_a_gap_is_counted_and_reported_and_the_rest_is_kept(rfsep_command):
    capture = np.delete(on_air(), slice(5 * 8 * PACKET_BITS + 999, 8 * 8 * PACKET_BITS))
    capture[10] = 3e11  # and a stray sample harms nothing
    _, bits = run_block(rfsep.receiver("fast", packets=True), capture, outputs=2)
    assert bits.tags("bits_lost") == [(5 * PAYLOAD_BITS, 3 * PAYLOAD_BITS)]
    np.save("gap.npy", capture)
    assert "5 to 7 are missing" in rfsep_command(
        "receive", "gap.npy", "--payloads", "out", fails=True
    )
    assert Path("out").read_bytes() == np.delete(PAYLOADS, [5, 6, 7], 0).tobytes()


@pytest.mark.parametrize("seed", range(6))
def test_a_burst_that_starts_just_before_a_windows_end(seed):
    sent = burst(get_waveform("qpsk"), Packetiser().push(np.unpackbits(PAYLOADS[0])))
    sent = np.pad(sent, (39_000, 27_000))
    capture = Radio(noise_db=-20).receive(sent, 0 * sent, np.random.default_rng(seed))
    assert payloads_in(capture, "qpsk")[0] == PAYLOADS[0].tobytes()


def test_pauses_around_a_damaged_burst_are_not_lost_packets():
    bits = Packetiser().push(np.unpackbits(PAYLOADS[:3])).reshape(3, -1).copy()
    bits[1, 500] ^= 1
    depacketiser, found = Depacketiser(), []
    for number, row in enumerate(bits):
        depacketiser.restart()
        found += depacketiser.push(np.where(row, 9, -9).astype("f"), 100 * number * PACKET_BITS)
    assert [(one.number, one.lost) for one in found] == [(0, 0), (None, 0), (2, 0)]


def test_a_signal_without_packets_is_no_lock_and_a_few_samples_no_crash():
    receiver = Receiver(separator_for("fast", "qpsk"), packets=True)
    assert not list(receiver.run([transmission("qpsk", 6 * FRAME)[0]]))
    assert not receiver.locked
    assert "no packets" in receiver.diagnosis()
    receiver = Receiver(separator_for("fast", "qpsk"))
    assert not list(receiver.run([noise(100)]))
    assert "too short" in receiver.diagnosis()
