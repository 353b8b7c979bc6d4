import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.special import erfc

from rfsep.errors import RfsepError
from rfsep.separators import Stream, open_separator, separate
from rfsep.waveforms import FRAME, get_waveform
from signals import ber, noise, separator_for, transmission, wideband_fm

one_carrier = strategies.builds(
    "{}:sps={:.2f},rolloff={:.2f}".format,
    strategies.sampled_from(["bpsk", "qpsk", "8psk", "qam16"]),
    strategies.floats(2, 64),
    strategies.floats(0.05, 1),
)
differential = one_carrier.filter(lambda text: text[1:4] == "psk" and text[0] != "8").map(
    "{},differential=1".format
)
several_carriers = strategies.integers(16, 2048).flatmap(
    lambda size: strategies.builds(
        f"ofdm:fft={size},prefix={{}},carriers={{}}".format,
        strategies.integers(0, size),
        strategies.integers(2, size - 1),
    )
)
descriptions = one_carrier | differential | several_carriers


@given(descriptions)
def test_what_is_printed_reads_back(text):
    waveform = get_waveform(text)
    assert get_waveform(str(waveform)) == waveform == get_waveform(text.upper().replace(",", ", "))


@given(descriptions)
def test_bits_survive_at_the_nominal_power(text):
    waveform = get_waveform(text)
    samples, bits = transmission(text, FRAME)
    decided = waveform.decide(waveform.matched_filter(samples))
    whole = slice(waveform.bit_count(FRAME - waveform.reach))
    np.testing.assert_array_equal(decided[whole], bits[whole])
    assert np.mean(abs(samples) ** 2) == pytest.approx(waveform.power, rel=0.15)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("qpsk:rolloff=7", "rolloff"),
        ("qpsk:sps=1", "sps"),
        ("qpsk:sps=nan", "sps"),
        ("qpsk:sps=4,8", "KEY=VALUE"),
        ("qpsk:sps=4,sps=8", "twice"),
        ("qpsk:fft=64", "fft"),
        ("8psk:differential=1", "bpsk and qpsk"),
        ("ofdm:fft=64,prefix=65", "prefix"),
        ("ofdm:fft=64,carriers=64", "carriers"),
        ("ofdm:fft=4096", "fft"),
        ("custom:points=1/1", "different points"),
    ],
)
def test_absurd_values_are_refused_by_name(text, cause):
    with pytest.raises(RfsepError, match=cause):
        get_waveform(text)


def test_a_model_is_matched_by_description_not_by_name():
    subcarriers = "/".join(map(str, reversed(get_waveform("ofdm").subcarriers)))
    model = open_separator("general", "ofdm").files[0]
    assert open_separator(model, "ofdm:fft=64,prefix=16,carriers=56").files == (model,)
    with pytest.raises(RfsepError, match="is a model for SOI 'ofdm'"):
        open_separator(model, f"ofdm:subcarriers={subcarriers}")


def tail(x):
    return erfc(x / 2**0.5) / 2


@pytest.mark.parametrize(
    ("soi", "esn0_db", "theory"),
    [
        ("bpsk:sps=8,rolloff=0.35", 3, lambda snr: tail((2 * snr) ** 0.5)),
        ("qpsk:sps=6.4,rolloff=0.25", 6, lambda snr: tail(snr**0.5)),
        ("8psk:sps=3,rolloff=0.35", 11, lambda s: 2 / 3 * tail((2 * s) ** 0.5 * np.sin(np.pi / 8))),
        ("qam16:sps=2.5", 12, lambda snr: 3 / 4 * tail((snr / 5) ** 0.5)),
        ("ofdm:fft=128,prefix=16,carriers=96", 6, lambda snr: tail(snr**0.5)),
    ],
)
def test_in_white_noise_the_matched_filter_is_on_theory_and_general_no_worse(soi, esn0_db, theory):
    samples, bits = transmission(soi, 16 * FRAME)
    level_db = -10 * np.log10(get_waveform(soi).noise_gain) - esn0_db
    mixture = samples + noise(len(samples), level_db)
    matched, general = (
        ber(separate(separator_for(method, soi), mixture)[1], bits)
        for method in ("none", "general")
    )
    assert matched == pytest.approx(theory(10 ** (esn0_db / 10)), rel=0.07)
    assert general < 1.05 * matched


@pytest.mark.parametrize(
    "soi", ["bpsk:sps=8,differential=1", "qpsk:sps=6.4,rolloff=0.25", "8psk:sps=10", "qam16"]
)
def test_one_network_serves_any_waveform(soi):
    samples, bits = transmission(soi, 3 * FRAME)
    mixture = samples + wideband_fm(len(samples), 12) + noise(len(samples), -20)
    linear, general, alone = (
        ber(separate(separator_for(method, soi), signal)[1], bits)
        for method, signal in (("lmmse", mixture), ("general", mixture), ("general", samples))
    )
    assert general < linear / 20
    assert alone == 0


@given(strategies.integers(1000, 30_000), strategies.sampled_from(["none", "lmmse", "general"]))
def test_a_fractional_rate_streams_in_any_chunks(chunk, method):
    soi = "qpsk:sps=4.37,differential=1"
    samples, bits = transmission(soi, 30_001)
    stream = Stream(separator_for(method, soi), window=10_240, llr=True)
    chunks = list(stream.run(np.split(samples, range(chunk, len(samples), chunk))))
    llr = np.concatenate([one.llr for one in chunks])
    assert sum(len(one.estimate) for one in chunks) == len(samples)
    assert len(llr) == get_waveform(soi).bit_count(len(samples))
    assert ber(llr, bits) == 0
