import time
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy import signal
from scipy.special import erfc

from rfsep.dsp.tones import tone
from rfsep.emitters.parts import normalised
from rfsep.emitters.radio import Radio
from rfsep.emitters.sources import open_source
from rfsep.errors import RfsepError
from rfsep.evaluation.link import link_errors
from rfsep.interferers.ofdm.structure import OfdmStructure
from rfsep.receiver import Receiver
from rfsep.receiver.search_carrier import search_carrier
from rfsep.receiver.views import less_interferer
from rfsep.recordings import open_recording
from rfsep.separators import open_separator, separate
from rfsep.waveforms import FRAME, WAVEFORMS, get_waveform
from signals import ber, noise, separator_for, transmission, wideband_fm

both = pytest.mark.parametrize("soi", ["qpsk", "ofdm"])
RADIO = Radio(start=37.4, clock_error=1.5e-5, phase=1, cfo=-0.004, noise_db=-20, gain=0.01)


def link(soi, radio, interference, method="general", **options):
    samples, bits = transmission(soi, len(interference) + 4000)
    capture = radio.receive(samples, interference, np.random.default_rng(0))
    receptions = list(Receiver(separator_for(method, soi), **options).run([capture]))
    return receptions, link_errors(receptions, bits, get_waveform(soi), radio, len(capture))


@both
@settings(max_examples=4)
@given(strategies.integers(0, 1000))
def test_every_impairment_at_once_under_interference(soi, seed):
    interference = wideband_fm(14 * FRAME, 15)
    radio = Radio.random(np.random.default_rng(seed), len(interference))
    receptions, errors = link(soi, radio, interference)
    truth, bits = transmission(soi, len(interference))
    mixture = Radio(noise_db=-20, bits=radio.bits).receive(
        truth, interference, np.random.default_rng(0)
    )
    assert errors.ber < 1.8 * ber(separate(separator_for("general", soi), mixture)[1], bits) + 3e-4
    assert receptions[0].offset < FRAME
    assert receptions[2].cfo == pytest.approx(radio.cfo, abs=2e-5)
    assert receptions[5].clock_error == pytest.approx(radio.clock_error, abs=6e-6)
    assert receptions[2].sinr_db == pytest.approx(-15, abs=1)


def test_within_half_a_decibel_of_theory_in_white_noise():
    esn0_db = 7
    errors = link("qpsk", replace(RADIO, noise_db=12.04 - esn0_db), noise(20 * FRAME, -99))[1]
    assert errors.ber < erfc((10 ** ((esn0_db - 0.5) / 10) / 2) ** 0.5) / 2


@both
@pytest.mark.parametrize("method", ["lmmse", "fast", "none"])
def test_any_separator_serves(soi, method):
    assert link(soi, RADIO, noise(3 * FRAME, -20), method)[1].ber < 1e-3


@both
@pytest.mark.parametrize("method", ["general", "lmmse"])
def test_nothing_comes_out_without_an_soi(soi, method):
    for capture in (
        noise(3 * FRAME),
        wideband_fm(3 * FRAME, 20) + noise(3 * FRAME),
        0 * noise(FRAME),
        noise(9),
    ):
        assert not list(Receiver(separator_for(method, soi)).run([capture]))


@both
@pytest.mark.parametrize("method", ["general", "lmmse"])
def test_wifi_is_not_taken_for_the_soi(shared, soi, method):
    capture = open_recording(shared / "recordings/wifi/train").read()
    capture = capture + noise(len(capture), -20) * np.std(capture)
    assert not list(Receiver(separator_for(method, soi)).run([capture]))


@both
@pytest.mark.parametrize("dropped", [16, 1003, 50_000])
def test_locks_again_after_dropped_samples(soi, dropped):
    samples, bits = transmission(soi, 12 * FRAME)
    capture = RADIO.receive(samples, wideband_fm(11 * FRAME, 6), np.random.default_rng(0))
    capture = np.delete(capture, slice(100_000, 100_000 + dropped))
    after = [
        r
        for r in Receiver(separator_for("general", soi)).run([capture])
        if r.offset > 100_000 + FRAME
    ]
    after[0] = replace(after[0], acquired=True)
    radio = replace(RADIO, start=RADIO.start + dropped)
    assert after[0].offset < 100_000 + 3 * FRAME
    due = len(capture) - round(after[0].offset)
    assert link_errors(after, bits, WAVEFORMS[soi], radio, due).ber < 0.02


@pytest.mark.parametrize("window", [20, 21, 22])
@pytest.mark.parametrize(
    ("soi", "fault"), [("qpsk", "noise"), ("qpsk", "carrier"), ("ofdm", "noise"), ("ofdm", "slip")]
)
def test_a_steady_lock_ends_as_soon_as_it_is_wrong(soi, fault, window):
    end, count = window * FRAME - 9000, 25 * FRAME
    samples = transmission(soi, count + 80)[0]
    after = {"noise": noise(count), "carrier": np.full(count, 1j**0.5), "slip": samples[end + 64 :]}
    capture = np.r_[samples[:end], after[fault]][:count] + noise(count, -20, seed=9)
    first, *rest = Receiver(separator_for("lmmse", soi)).run([capture])
    *_, last = first, *takewhile(lambda reception: not reception.acquired, rest)
    assert abs(last.offset + len(last.estimate) - end) < 5200


def test_one_window_of_a_weak_signal_is_enough():
    assert link("qpsk", replace(RADIO, noise_db=12.04 - 4), noise(FRAME, -99))[1].ber < 0.1


@both
def test_output_stops_when_the_soi_does(soi):
    samples = transmission(soi, 6 * FRAME)[0] * (abs(np.arange(6 * FRAME) - 110_000) < 60_000)
    receiver = Receiver(separator_for("general", soi))
    first, *_, last = receiver.run([samples + noise(len(samples), -15)])
    assert 50_000 - 2560 < first.offset < 50_000 + FRAME
    assert abs(last.offset + len(last.estimate) - 170_000) < 5200
    assert not receiver.locked


@both
def test_a_short_silence_gives_no_bits(soi):
    samples = transmission(soi, 5 * FRAME)[0] * (abs(np.arange(5 * FRAME) - 100_000) > 15_000)
    receptions = list(
        Receiver(separator_for("general", soi)).run([samples + noise(5 * FRAME, -15)])
    )
    assert sum(reception.acquired for reception in receptions) == 2
    assert 5 * FRAME - sum(len(r.estimate) for r in receptions) == pytest.approx(30_000, abs=5200)


@both
@pytest.mark.parametrize("step_db", [-20, -5, 10])
def test_a_gain_step_costs_little_and_keeps_the_rotation(soi, step_db):
    radio = replace(RADIO, gain_steps=((150_000, step_db),))
    receptions, _ = link(soi, radio, wideband_fm(8 * FRAME, -12))
    as_one = [replace(reception, acquired=not index) for index, reception in enumerate(receptions)]
    bits = transmission(soi, 8 * FRAME + 4000)[1]
    assert link_errors(as_one, bits, WAVEFORMS[soi], radio, 8 * FRAME).ber < 0.012


@pytest.mark.parametrize("at", [165_000, 182_000])
def test_a_gain_step_within_a_window_spoils_neither_side_of_it(at):
    interference = 2 * open_source("gen:white").read(0, 7 * FRAME)
    stepped = link("qpsk", replace(RADIO, gain_steps=((at, -4),)), interference)[1]
    assert stepped.ber < 1.1 * link("qpsk", RADIO, interference)[1].ber


@pytest.mark.parametrize(("soi", "delay", "noise_db"), [("qpsk", 15, 1), ("ofdm", 9, -12)])
def test_echoes_are_equalised(soi, delay, noise_db):
    radio = replace(RADIO, echo=(delay, 0.316j), noise_db=noise_db)
    receptions = link(soi, radio, noise(12 * FRAME, -99))[0]
    bits = transmission(soi, 12 * FRAME + 4000)[1]
    late = [replace(receptions[5], acquired=True), *receptions[6:]]
    assert link_errors(late, bits, WAVEFORMS[soi], radio, 0).ber < 1.2e-3


@both
def test_another_sample_rate_and_a_short_window(soi):
    samples, bits = transmission(soi, 4 * FRAME)
    capture = signal.resample(
        RADIO.receive(samples, noise(3 * FRAME, -30), np.random.default_rng(0)), 30 * FRAME // 8
    )
    receptions = Receiver(separator_for("fast", soi), 10_240, rate_ratio=1.25).run([capture])
    at_own_rate = [replace(reception, offset=reception.offset / 1.25) for reception in receptions]
    assert link_errors(at_own_rate, bits, WAVEFORMS[soi], RADIO, 3 * FRAME).ber < 2e-3


@given(strategies.integers(500, 200_000))
@settings(max_examples=5)
def test_results_do_not_depend_on_chunking(chunk):
    capture = RADIO.receive(
        transmission("qpsk", 7 * FRAME)[0], wideband_fm(250_001, 12), np.random.default_rng(0)
    )
    whole, pieces = (
        np.concatenate(
            [r.llr for r in Receiver(separator_for("fast")).run(np.split(capture, cuts))]
        )
        for cuts in ([], range(chunk, len(capture), chunk))
    )
    np.testing.assert_array_equal(whole, pieces)


def test_the_reported_rate_counts_waiting_when_there_is_work_to_do(monkeypatch):
    separator, pause_s = open_separator("lmmse"), 0.04
    quick = separator.separate
    monkeypatch.setattr(separator, "separate", lambda rows: time.sleep(pause_s) or quick(rows))
    receiver = Receiver(separator, threads=1)
    assert list(receiver.run([transmission("qpsk", 30 * FRAME)[0]]))
    assert 0 < receiver.load.samples_per_second < 2 * FRAME / pause_s


@pytest.mark.parametrize(
    "soi",
    [
        "bpsk:sps=8,rolloff=0.35,differential=1",
        "qpsk:sps=6.4,rolloff=0.25",
        "8psk:sps=10,rolloff=0.35",
        "qam16",
        "ofdm:fft=128,prefix=16,carriers=96",
    ],
)
def test_any_waveform_from_its_first_symbols_under_fm(soi):
    interference = wideband_fm(3 * FRAME, 12)
    receptions, errors = link(soi, replace(RADIO, cfo=0.031, clock_error=-4.5e-5), interference)
    truth, sent = transmission(soi, len(interference))
    ideal = separate(separator_for("general", soi), truth + interference + noise(len(truth), -20))
    assert errors.ber < 1.5 * ber(ideal[1], sent) + 1e-3
    assert [one.acquired for one in receptions].count(True) == 1
    bits, waveform = sum(len(one.llr) for one in receptions), receptions[0].waveform
    assert abs(sum(len(one.estimate) for one in receptions) - waveform.sample_count(bits)) <= 1


@both
def test_it_acquires_under_a_digital_interferer(soi):
    interference = 10 * normalised(open_source("gen:nr:0").read(0, 3 * FRAME))
    receptions, errors = link(soi, replace(RADIO, cfo=0.02), interference, "auto")
    assert "OFDM" in receptions[-1].interferer
    assert errors.ber < 0.05 < link(soi, RADIO, interference, "fast")[1].ber


@both
def test_phase_noise_is_tracked_and_a_dc_step_removed(soi):
    interference = noise(5 * FRAME, -30) + 3 * (np.arange(5 * FRAME) > 90_000)
    receptions, errors = link(soi, replace(RADIO, phase_noise=0.003), interference.astype("F"))
    assert errors.ber < 2e-4
    assert sum(one.acquired for one in receptions) == 1


@both
@pytest.mark.parametrize("degrees", [45, 60, 120])
def test_a_jump_in_phase_starts_a_new_lock(soi, degrees):
    samples, bits = transmission(soi, 3 * FRAME)
    samples[60_000:] *= np.exp(1j * np.radians(degrees))
    receptions = list(Receiver(separator_for("fast", soi)).run([samples + noise(3 * FRAME, -20)]))
    starts = [one.offset for one in receptions if one.acquired]
    assert starts == pytest.approx([0, 60_000], abs=1100)
    assert link_errors(receptions, bits, WAVEFORMS[soi], Radio(), 0).ber < 2e-3


def test_ofdm_does_not_follow_a_slip_of_less_than_a_sample():
    samples, bits = transmission("ofdm", 5 * FRAME)
    capture = RADIO.receive(samples, wideband_fm(190_000, 6), np.random.default_rng(0))
    # 625 symbols and 200 cycles: only the clock error, three quarters of a sample, shows.
    capture = np.delete(capture, slice(60_000, 110_000))
    last = list(Receiver(separator_for("general", "ofdm")).run([capture]))[-1]
    radio = replace(RADIO, start=RADIO.start + 50_000)
    assert link_errors([replace(last, acquired=True)], bits, last.waveform, radio, 0).ber < 0.01


@settings(max_examples=8)
@given(strategies.integers(1, 3), strategies.floats(0, 1))
def test_a_short_echo_turns_no_subcarrier(delay, cycles):
    radio = replace(RADIO, echo=(delay, 0.316 * np.exp(2j * np.pi * cycles)))
    assert link("ofdm", radio, noise(FRAME, -99), "lmmse")[1].ber < 2e-3


@pytest.mark.parametrize("invert", [False, True])
def test_an_offset_in_a_wider_capture_with_its_own_dc(invert):
    samples, bits = transmission("qpsk", 2 * FRAME)
    wide = signal.resample(samples.conj() if invert else samples, 2 * FRAME * 13 // 5)
    capture = wide * tone(0.1, len(wide)) + noise(len(wide), -20) + 2
    options = {"rate_ratio": 2.6, "offset": 0.098, "search": 0.003, "invert": invert}
    receptions = list(Receiver(separator_for("fast"), **options).run([capture]))
    assert receptions[1].cfo == pytest.approx(0.1, abs=1e-6)
    at_own_rate = [replace(one, offset=one.offset / 2.6) for one in receptions]
    assert link_errors(at_own_rate, bits, WAVEFORMS["qpsk"], Radio(), 2 * FRAME).ber < 1e-3


@pytest.mark.parametrize(
    ("sent", "radio", "cause"),
    [
        ("qpsk", Radio(cfo=0.11), "+220,000 Hz"),
        ("qam16", Radio(), "16-QAM"),
        ("qpsk:sps=16.5", Radio(), "sample rate"),
        ("qpsk", Radio(noise_db=25), "SINR"),
    ],
)
def test_the_likely_cause_of_no_lock_is_named(sent, radio, cause):
    samples, receiver = transmission(sent, FRAME)[0], Receiver(separator_for("fast"))
    assert not list(
        receiver.run([radio.receive(samples, noise(FRAME, -20), np.random.default_rng(0))])
    )
    assert cause in receiver.diagnosis(2e6)


@pytest.mark.parametrize("cfo", [0.05, 0.062, -0.066])
def test_the_skirt_of_a_carrier_outside_the_search_gives_no_lock(cfo):
    radio = replace(RADIO, cfo=cfo, noise_db=-30)
    assert not link("qpsk", radio, noise(2 * FRAME, -99), "fast")[0]
    assert link("qpsk", radio, noise(2 * FRAME, -99), "fast", search=0.07)[1].ber < 1e-3


@pytest.mark.parametrize(
    ("soi", "cfo", "noise_db", "interferer"),
    [
        ("qam16", 0.055, -20, None),
        ("qam16", 0.047, -10, None),
        ("bpsk:sps=25,rolloff=1", -0.0266, -20, "gen:video:71"),
    ],
)
def test_a_lock_is_at_the_true_offset_or_there_is_none(soi, cfo, noise_db, interferer):
    other = 4 * open_source(interferer).read(0, 90_000) if interferer else noise(90_000, -99)
    receptions = link(soi, replace(RADIO, cfo=cfo, noise_db=noise_db), other)[0]
    assert all(one.cfo == pytest.approx(cfo, abs=1e-4) for one in receptions)


def test_ofdm_with_nothing_to_find_it_by_is_refused():
    with pytest.raises(RfsepError, match="cyclic prefix"):
        Receiver(separator_for("none", "ofdm:fft=64,prefix=0,carriers=48"))


def test_a_radio_that_gives_only_its_dc_offset():
    receiver = Receiver(open_separator("auto", "qpsk"))
    assert not list(receiver.run([np.ones(100_000, np.complex64)]))
    assert "no signal" in receiver.diagnosis()


@pytest.mark.parametrize("interferer", ["gen:switching:2", "gen:pulses:2"])
def test_it_locks_between_an_interferers_pulses(interferer, rng):
    soi, bits = transmission("qpsk", 2 * FRAME)
    source, radio = open_source(interferer), Radio(start=5.5, phase=1, cfo=0.0217, noise_db=-20)
    capture = radio.receive(soi, source.read(0, len(soi) - 100) * source.unit_gain * 5.6, rng)
    receptions = list(Receiver(open_separator("auto", "qpsk")).run([capture]))
    assert link_errors(receptions, bits, get_waveform("qpsk"), radio, len(capture)).ber < 0.02


def test_a_faint_line_in_another_signal_gives_no_lock():
    rng, other = np.random.default_rng(9147), open_source("gen:oqpsk:9147").read(0, FRAME)
    capture = Radio.random(rng, 0).receive(0 * other, 10**0.5 * normalised(other), rng)
    assert not list(Receiver(separator_for("auto", "qpsk:sps=4,rolloff=0.35")).run([capture]))


def test_a_search_under_ofdm_gives_the_sois_level_and_phase():
    sent = 0.7 * transmission("qpsk", FRAME)[0] * tone(0.003, FRAME, 0.05)
    mixture = sent + 10 * normalised(open_source("gen:broadcast:1").read(0, FRAME))
    view = less_interferer(mixture, 0, OfdmStructure(1024, 128, 0.7), 0.09)
    assert view.soi_power == pytest.approx(0.7**2, rel=0.3)
    guess = next(one for one in search_carrier(view, WAVEFORMS["qpsk"], 0) if len(one.span) > 9000)
    error = guess.phase - 2 * np.pi * (0.05 + 0.003 * guess.at)
    assert abs(np.angle(np.exp(4j * error))) < 4 * np.radians(5)


def test_a_signal_too_faint_to_find_again_is_followed_on_any_number_of_threads():
    windows = np.arange(16 * FRAME) / FRAME
    sent = transmission("qpsk", len(windows))[0] * (windows > 7)
    capture = sent + noise(len(windows)) * np.interp(windows, [8, 10], [1, 3.55])
    one, two, four = (
        sum(r.periods for r in Receiver(separator_for("none", "qpsk"), threads=n).run([capture]))
        for n in (1, 2, 4)
    )
    assert one > 5.5 * FRAME / 16
    assert [two, four] == pytest.approx([one, one], abs=50)
