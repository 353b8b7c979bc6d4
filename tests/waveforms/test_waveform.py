import numpy as np
import pytest
from hypothesis import given, strategies
from scipy.special import erfc

from rfsep.errors import RfsepError
from rfsep.waveforms import WAVEFORMS, get_waveform
from rfsep.waveforms.noise import measured_llr
from rfsep.waveforms.packets import PAYLOAD_BITS, Depacketiser, Packetiser
from signals import noise, transmission


@pytest.mark.parametrize("name", WAVEFORMS)
def test_matches_the_challenge(shared, name):
    golden, waveform = np.load(shared / f"golden/{name}.npz"), WAVEFORMS[name]
    np.testing.assert_allclose(waveform.modulate(golden["bits"]), golden["samples"], atol=1e-5)
    decisions = waveform.decide(waveform.matched_filter(golden["noisy"]))
    np.testing.assert_array_equal(decisions, golden["noisy_bits"])


@given(strategies.sampled_from(list(WAVEFORMS)), strategies.integers(0, 50))
def test_bits_survive_at_any_length(name, periods):
    waveform = WAVEFORMS[name]
    samples, bits = transmission(name, periods * waveform.period)
    np.testing.assert_array_equal(waveform.decide(waveform.matched_filter(samples)), bits)


def noisy_symbols(name, esn0_db):
    waveform = WAVEFORMS[name]
    samples, bits = transmission(name, 100_000 // waveform.carriers * waveform.period)
    gain_db = -10 * np.log10(waveform.noise_gain)
    return waveform.matched_filter(samples + noise(len(samples), gain_db - esn0_db)), bits


@pytest.mark.parametrize("name", WAVEFORMS)
def test_ber_in_white_noise_is_the_closed_form(name):
    esn0_db = 13 if name == "qam16" else 6
    symbols, bits = noisy_symbols(name, esn0_db)
    snr = 10 ** (esn0_db / 10)
    expected = 3 / 8 * erfc((snr / 10) ** 0.5) if name == "qam16" else erfc((snr / 2) ** 0.5) / 2
    assert np.mean(WAVEFORMS[name].decide(symbols) != bits) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("name", WAVEFORMS)
def test_llrs_predict_their_own_errors(name):
    symbols, bits = noisy_symbols(name, 5)
    waveform = WAVEFORMS[name]
    known, measured = waveform.llr(symbols, 10**-0.5), measured_llr(waveform, symbols[None])[0]
    for llr, tolerance in ((known, 0.04), (measured, 0.35)):
        predicted = np.mean(1 / (1 + np.exp(abs(llr))))
        assert np.mean((llr > 0) != bits) == pytest.approx(predicted, rel=tolerance)


def test_errors_name_the_cause():
    with pytest.raises(RfsepError, match="one of qpsk, ofdm"):
        get_waveform("fsk")
    with pytest.raises(RfsepError, match="groups of 112"):
        WAVEFORMS["ofdm"].modulate(np.zeros(100))


@given(strategies.integers(100, 2239), strategies.integers(100, 6000))
def test_packets_are_found_at_any_start_and_chunking(late, chunk):
    payloads = np.random.default_rng(0).integers(2, size=(5, PAYLOAD_BITS), dtype=np.uint8)
    llr = 8 * Packetiser().push(payloads.ravel()).astype(np.float32) - 4
    llr[3 * 2240 + 500] *= -1
    depacketiser, starts = Depacketiser(), range(late, len(llr), chunk)
    packets = [one for at in starts for one in depacketiser.push(llr[at : at + chunk], at)]
    assert [packet.number for packet in packets] == [1, 2, None, 4]
    assert packets[0].payload == np.packbits(payloads[1]).tobytes()
    np.testing.assert_array_equal(packets[3].llr > 0, payloads[4])
