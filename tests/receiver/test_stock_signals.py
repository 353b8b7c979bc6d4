"""What GNU Radio's own modulators send: received where it is the SOI, and else never."""

import time

import numpy as np
import pytest
from gnuradio import blocks, digital, gr

from graphs import Tap, run_block
from rfsep.emitters.radio import Radio
from rfsep.receiver import Receiver
from rfsep.waveforms import FRAME
from signals import noise, separator_for, transmission, wideband_fm

DATA = np.random.default_rng(0).integers(256, size=6000, dtype=np.uint8)
RADIO = Radio(start=500.3, clock_error=4e-5, phase=2, cfo=-0.03, noise_db=-20, gain=0.1)


@pytest.mark.parametrize(
    ("soi", "constellation", "sps"),
    [("qpsk", digital.constellation_dqpsk, 4), ("bpsk", digital.constellation_bpsk, 8)],
)
def test_a_differential_links_bits_come_back_in_order(soi, constellation, sps, rng):
    modulator = digital.generic_mod(constellation().base(), True, sps, True, 0.35)
    sent = run_block(modulator, DATA[: 24_000 // sps])[0].data
    capture = RADIO.receive(sent / sent.std(), wideband_fm(90_000, 9), rng)
    separator = separator_for("auto", f"{soi}:sps={sps},rolloff=0.35,differential=1")
    llr = np.concatenate([one.llr for one in Receiver(separator).run([capture])])
    bits = np.unpackbits(DATA)
    assert len(llr) > 0.99 * separator.waveform.bit_count(90_000)
    assert min(np.mean((llr > 0) != bits[at:][: len(llr)]) for at in range(400)) < 5e-3


def ofdm_tx():
    graph, tagger = gr.top_block(), blocks.stream_to_tagged_stream(1, 1, 200, "length")
    transmitter = digital.ofdm_tx(packet_length_tag_key="length", bps_payload=2)
    transmitter.set_min_output_buffer(1 << 16)
    graph.connect(
        blocks.vector_source_b(DATA.tolist(), True),
        tagger,
        transmitter,
        head := blocks.head(8, FRAME),
    )
    tap = Tap(graph, head)
    graph.start()
    while len(tap.data) < FRAME:  # it has parts that never finish
        time.sleep(0.01)
    graph.stop()
    graph.wait()
    return tap.data / tap.data.std()


@pytest.mark.parametrize("method", ["general", "lmmse"])
@pytest.mark.parametrize(
    ("soi", "other"),
    [
        ("ofdm", ofdm_tx),
        ("qpsk", lambda: transmission("qam16", FRAME)[0]),
        ("qpsk", lambda: transmission("bpsk:sps=16", FRAME)[0]),
        ("qpsk", lambda: run_block(digital.gmsk_mod(16, bt=1.0), DATA[:400])[0].data),
        ("qpsk", lambda: run_block(digital.gfsk_mod(16, np.pi / 64, 1.0), DATA[:400])[0].data),
        ("qam16", lambda: transmission("qpsk", FRAME)[0]),
    ],
)
def test_another_waveform_at_the_same_rate_gives_no_bits(soi, other, method, rng):
    sent = other()
    capture = RADIO.receive(sent, noise(len(sent) - 600, -99), rng)
    assert not list(Receiver(separator_for(method, soi)).run([capture]))
