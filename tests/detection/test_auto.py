"""Joint detection, under interferers that stock GNU Radio blocks make."""

from functools import cache

import numpy as np
import pytest
from gnuradio import blocks, digital, gr, rfsep
from scipy import signal

from graphs import run_block
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.polyphase import low_pass
from rfsep.dsp.tones import phasor
from rfsep.emitters.parts import normalised
from rfsep.emitters.sources import open_source
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.interferers.single_carrier import CarrierStructure
from rfsep.interferers.survey import survey
from rfsep.separators import Stream, separate
from rfsep.waveforms import FRAME, get_waveform
from signals import ber, noise, separator_for, transmission, wideband_fm

LENGTH, ENDS = 3 * FRAME, 3200


def through_a_channel(samples, stretch):
    """An echo, a carrier offset, and a radio at another rate."""
    samples = signal.resample(samples, round(stretch * len(samples)))[1234:][:LENGTH]
    samples = signal.lfilter([1, 0, 0, 0.2j], 1, samples) * phasor(0.0113 * np.arange(LENGTH))
    return normalised(samples).astype(np.complex64)


@cache
def interferer(kind):
    rng = np.random.default_rng(3)
    if kind == "8-PSK":
        modulator = digital.generic_mod(digital.constellation_8psk().base(), False, 4, True, 0.3)
        sent = run_block(modulator, rng.integers(256, size=10_000, dtype=np.uint8))[0].data
        return through_a_channel(sent, 1.37)
    grid = np.zeros((260, 512), complex)
    grid[:, np.r_[-170:0, 1:171]] = 1j ** rng.integers(4, size=(260, 340))
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    symbols = blocks.vector_source_c(np.fft.ifft(grid).ravel().tolist(), False, 512)
    graph.connect(symbols, digital.ofdm_cyclic_prefixer(512, [40] + 6 * [36], 0, ""), sink)
    graph.run()
    return through_a_channel(np.array(sink.data()), 1.0731)


def mixed(soi, interference, sinr_db):
    samples, bits = transmission(soi, len(interference))
    gain = np.float32(10 ** (-sinr_db / 20))
    return samples + gain * interference + noise(len(samples), -20), bits


def scored(method, soi, mixture, bits):
    """The BER, and the BER that the LLRs predict."""
    ends = get_waveform(soi).bit_count(ENDS)
    llr = separate(separator_for(method, soi), mixture)[1][ends:-ends]
    return ber(llr, bits[ends:]), np.mean(1 / (1 + np.exp(abs(llr))))


@pytest.mark.parametrize("kind", ["OFDM", "8-PSK"])
@pytest.mark.parametrize("soi", ["qpsk", "ofdm", "bpsk:sps=6.4,rolloff=0.35"])
def test_a_digital_interferer_is_taken_away(soi, kind):
    scene = mixed(soi, interferer(kind), -21)
    assert scored("general", soi, *scene)[0] > 0.1
    assert scored("auto", soi, *scene)[0] < 0.01


@pytest.mark.parametrize("sinr_db", [-9, -6])
def test_psk_is_found_under_a_narrow_soi_that_is_nearly_as_strong(sinr_db):
    scene = mixed("qpsk", interferer("8-PSK"), sinr_db)
    assert scored("auto", "qpsk", *scene)[0] < scored("general", "qpsk", *scene)[0] / 10


@pytest.mark.parametrize(
    ("kind", "words"), [("OFDM", "OFDM with QPSK, FFT 549"), ("8-PSK", "8-PSK at 5.48")]
)
def test_the_block_says_what_it_found(kind, words):
    mixture, _ = mixed("qpsk", interferer(kind), -18)
    estimate, _, _, rest, status = run_block(rfsep.separator(), mixture, outputs=4, port="status")
    assert words in status[-1]["interferer"]
    np.testing.assert_allclose(estimate.data + rest.data, mixture, atol=1e-4)


@pytest.mark.parametrize("kind", ["OFDM", "8-PSK"])
def test_frames_stand_alone(kind):
    samples, bits = transmission("qpsk", FRAME)
    llr = separate(separator_for("auto"), samples + 10 * interferer(kind).reshape(3, -1))[1]
    assert np.mean((llr > 0) != bits) < 0.01


def test_it_follows_interferers_that_stop_start_and_change():
    parts = interferer("OFDM"), np.zeros(LENGTH), interferer("8-PSK"), wideband_fm(LENGTH, 0)
    mixture, bits = mixed("qpsk", np.concatenate(parts).astype(np.complex64), -18)
    wrong = (separate(separator_for("auto"), mixture)[1] > 0) != bits
    assert wrong.reshape(4, 6, -1)[:, 3:5].mean((1, 2)).max() < 0.02


def test_results_depend_on_neither_chunks_nor_threads():
    mixture, _ = mixed("qpsk", interferer("OFDM"), -12)
    whole, pieces = (
        np.concatenate([one.llr for one in Stream(separator_for("auto"), threads=n).run(chunks)])
        for n, chunks in ((1, [mixture]), (3, np.array_split(mixture, 37)))
    )
    np.testing.assert_allclose(pieces, whole, atol=1e-3)


@pytest.mark.parametrize("soi", ["qpsk", "ofdm", "8psk:sps=5.3"])
@pytest.mark.parametrize("snr_db", [5, 300])
def test_the_soi_alone_is_never_removed(soi, snr_db):
    mixture = transmission(soi, FRAME)[0] + noise(FRAME, -snr_db)
    auto, general = (separate(separator_for(m, soi), mixture)[1] for m in ("auto", "general"))
    np.testing.assert_allclose(auto, general, atol=1e-3)


@pytest.mark.parametrize("family", ["psk", "oqpsk", "qam", "gmsk", "wifi", "nr", "broadcast"])
def test_it_is_no_worse_than_general_and_knows_its_errors(family):
    interference = normalised(open_source(f"gen:{family}:1001").read()[: 2 * FRAME])
    for sinr_db in (-27, -15, -3):
        scene = mixed("qpsk", interference, sinr_db)
        (auto, predicted), (general, _) = (scored(m, "qpsk", *scene) for m in ("auto", "general"))
        assert auto < 1.1 * general + 1e-3
        assert auto < 2 * predicted + 1e-3


def packets(*senders):
    """From each in turn. A sender is its channel, its carrier offset and its data's prefix."""
    rng, parts = np.random.default_rng(5), []
    for taps, offset, prefix in senders * 50:
        grid = np.zeros((rng.integers(15, 30), 64), complex)
        grid[:, np.r_[-26:0, 1:27]] = 1j ** rng.integers(4, size=(len(grid), 52))
        sent = np.fft.ifft(grid)[:, np.r_[-prefix:64]].ravel()
        sent = np.convolve(sent, taps) * phasor(offset * np.arange(len(sent) + len(taps) - 1))
        parts += [sent, np.zeros(rng.integers(100, 300))]
    return normalised(np.concatenate(parts)[:LENGTH]).astype(np.complex64)


@pytest.mark.parametrize("second", [([0.6, -0.6j, 0.4], -2e-3, 16), ([1, 0.3], 1e-3, 8)])
def test_packets_from_two_senders_are_both_taken_away(second):
    first = [1, 0.3], 1e-3, 16
    scene = mixed("ofdm", packets(first, first, second), -18)
    assert scored("general", "ofdm", *scene)[0] > 0.3
    assert scored("auto", "ofdm", *scene)[0] < 0.03


def test_one_spoilt_symbol_leaves_the_clarity_of_the_others_as_it_was():
    mixture, _ = mixed("qpsk", interferer("OFDM")[:12_000], -18)
    frequencies, clarities = np.linspace(-0.5, 0.5, 129), []
    soi = Spectrogram.steady(get_waveform("qpsk").spectrum(frequencies), frequencies)
    for samples in (mixture, mixture + np.pad(noise(500, 15), (6000, 5500))):
        fitted = OfdmStructure(512 * 1.0731, 36 * 1.0731, 0.6).fit(samples, soi, (-0.05, 0.05))
        fitted.update(samples, soi)
        clarities.append(fitted.clarity_under_soi())
    assert clarities[1] == pytest.approx(clarities[0], rel=0.2)


def test_silence_and_short_inputs():
    for mixture in (np.zeros(FRAME, np.complex64), 8 * interferer("OFDM")[:700]):
        estimate, llr = separate(separator_for("auto"), mixture)
        assert len(estimate) == len(mixture)
        assert np.isfinite(llr).all()


def test_noise_that_repeats_is_predicted_from_its_other_periods():
    looped = through_a_channel(np.tile(noise(4001, seed=8), 30), 1.0731)
    scene = mixed("qpsk", looped, -21)
    assert scored("general", "qpsk", *scene)[0] > 0.2
    assert scored("auto", "qpsk", *scene)[0] < 1e-3


def test_a_long_period_is_predicted_from_earlier_windows_whichever_of_them_match():
    first, second = (noise(17_000, seed=seed) for seed in (8, 9))
    cycle = np.concatenate([first + 0.7 * second * 1j**turn for turn in range(4)])
    slower = signal.resample(np.tile(cycle, 6), 408_009)[: 9 * FRAME]
    mixture, bits = mixed("qpsk", normalised(slower).astype(np.complex64), -21)
    wrong = (separate(separator_for("auto"), mixture)[1] > 0) != bits
    early, *_, late = (part.mean() for part in np.array_split(wrong, 10))
    assert late < 0.01 < early / 4


@pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
@pytest.mark.parametrize("noise_db", [-3, 3, 8])
def test_an_soi_that_repeats_in_noise_loses_nothing(soi, noise_db):
    samples, bits = (np.tile(one, 20) for one in transmission(soi, 4000))
    scene = samples + noise(80_000, noise_db), bits
    (auto, predicted), (general, _) = (scored(m, soi, *scene) for m in ("auto", "general"))
    assert auto < 1.1 * general + 1e-4
    assert auto < 2 * predicted + 1e-4


def test_an_soi_that_repeats_is_not_the_interferer():
    samples, bits = (np.tile(one, 20) for one in transmission("qpsk", 4000))
    for interference in (0, np.tile(wideband_fm(4000, 6), 20), wideband_fm(80_000, 6)):
        assert scored("auto", "qpsk", samples + interference + noise(80_000, -20), bits)[0] < 2e-3


def test_a_carrier_whose_lattice_is_finer_than_the_samples_has_a_pulse():
    samples = 10 * signal.resample(transmission("qpsk:sps=2", 8000)[0], 5200).astype("F")
    white = Spectrogram.steady(np.full(1, 0.1), np.zeros(1))
    interferer = CarrierStructure(1.3, 0.0, "QPSK", 1.2).fit(samples, white, (-0.1, 0.1))
    interferer.update(samples, white)
    pulse = abs(interferer.pulse_train(samples).pulse)
    assert abs(pulse.argmax() - len(pulse) // 2) <= 3


def test_the_prefixes_show_the_soi_under_a_far_stronger_ofdm_interferer():
    mixture, _ = mixed("qpsk", interferer("OFDM"), -18)
    structure = OfdmStructure(512 * 1.0731, 36 * 1.0731, 0.6)
    inside, outside = structure.density_beside(mixture, np.array([0, 0.2]))
    assert inside == pytest.approx(get_waveform("qpsk").spectrum(np.zeros(1))[0], rel=0.4)
    assert outside < inside / 20


@pytest.mark.parametrize(
    ("soi", "name", "sinr_db"),
    [("qpsk", "gen:switching:5077", -15), ("ofdm", "gen:chirp:5104", -12)],
)
def test_feedback_between_periods_makes_no_wrong_bits_sure(soi, name, sinr_db):
    scene = mixed(soi, normalised(open_source(name).read(131_072, 2 * FRAME)), sinr_db)
    (auto, predicted), (general, _) = (scored(m, soi, *scene) for m in ("auto", "general"))
    assert auto < 0.8 * general
    assert auto < 2 * predicted


@pytest.mark.parametrize(
    ("name", "share"),
    [("nr:1", 0.07), ("nr:5", 0.07), ("lte:2", 0.07), ("broadcast:9", 1 / 16)],
)
def test_the_usual_prefix_is_found_among_longer_ones_and_pilots(name, share):
    samples = 10 * normalised(open_source(f"gen:{name}").read(0, FRAME))
    found = survey(samples, Spectrogram.steady(np.zeros(1), np.zeros(1))).structure
    assert found.prefix == pytest.approx(share * found.useful, abs=1)


def test_an_interferers_clock_may_move_after_it_is_found():
    samples = interferer("8-PSK")
    times = np.r_[:FRAME, FRAME + np.arange(2 * FRAME) * (1 - 15e-6)]
    moved = low_pass(zeros=31).correlate(samples, times)
    assert scored("auto", "qpsk", *mixed("qpsk", moved, -27))[0] < 1e-3


@pytest.mark.parametrize("sinr_db", [-18, -6])
def test_spread_spectrum_that_passes_for_ofdm_is_left_to_the_network(sinr_db):
    whole = normalised(open_source("gen:dsss:5090").read())
    scene = mixed("ofdm", whole[len(whole) // 8 :][:FRAME], sinr_db)
    assert scored("auto", "ofdm", *scene)[0] < 1.02 * scored("general", "ofdm", *scene)[0]


def test_a_carrier_that_restarts_half_a_symbol_late_costs_only_the_bits_at_the_break():
    whole, at = interferer("8-PSK"), 57_000
    broken = np.concatenate([whole[:at], 1j * whole[at - 3 : -3]])
    assert scored("auto", "qpsk", *mixed("qpsk", broken, -21))[0] < 3e-3
