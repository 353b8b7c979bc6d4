import numpy as np
import pytest
from gnuradio import rfsep
from hypothesis import given, strategies

from graphs import run_block, tag
from rfsep.waveforms import FRAME, WAVEFORMS
from signals import transmission


@pytest.mark.parametrize("name", WAVEFORMS)
def test_golden_bits_give_golden_samples_and_decisions(shared, name):
    golden = np.load(shared / f"golden/{name}.npz")
    (samples,) = run_block(rfsep.soi_source(name, data="input"), golden["bits"])
    np.testing.assert_allclose(samples.data, golden["samples"], atol=1e-5)
    (decisions,) = run_block(rfsep.matched_filter(name), golden["noisy"].astype(np.complex64))
    np.testing.assert_array_equal(decisions.data, golden["noisy_bits"])


@given(
    strategies.sampled_from(list(WAVEFORMS)),
    strategies.integers(1, 300),
    strategies.integers(9, 999),
)
def test_input_bits_are_modulated_as_the_library_does(name, periods, chunk):
    waveform = WAVEFORMS[name]
    expected, bits = transmission(name, periods * waveform.period)
    tags = [tag(len(bits) - 1, "last")]
    samples, echoed = run_block(
        rfsep.soi_source(name, data="input"), bits, tags=tags, outputs=2, chunk=chunk
    )
    np.testing.assert_allclose(samples.data, expected, atol=1e-5)
    np.testing.assert_array_equal(echoed.data, bits)
    assert samples.tags("last") == [(len(expected) - waveform.period, 0)]


@pytest.mark.parametrize("name", ["qpsk", "ofdm"])
def test_frames_are_cut_tagged_and_seeded(name):
    waveform = WAVEFORMS[name]
    samples, bits = run_block(
        rfsep.soi_source(name, seed=4, frames=True, length=4 * FRAME), outputs=2
    )
    np.testing.assert_allclose(
        samples.data, waveform.modulate(bits.data.reshape(4, -1)).ravel(), atol=1e-5
    )
    assert samples.tags("frame") == [(n * FRAME, n) for n in range(4)]
    assert bits.tags("frame") == [(n * waveform.bit_count(FRAME), n) for n in range(4)]
    same, other = (
        run_block(rfsep.soi_source(name, seed=s, length=800), outputs=2)[1].data for s in (4, 5)
    )
    np.testing.assert_array_equal(same, bits.data[: len(same)])
    assert 0.3 < np.mean(same != other) < 0.7


def test_prbs_follows_its_polynomial():
    bits = run_block(rfsep.soi_source("ofdm", data="prbs", length=8 * FRAME), outputs=2)[1].data
    np.testing.assert_array_equal(bits[15:], bits[1:-14] ^ bits[:-15])
    assert bits[:32767].sum() == 16384


def test_packed_bytes_are_an_error():
    with pytest.raises(ValueError, match="Unpack K Bits"):
        run_block(rfsep.soi_source(data="input"), np.arange(200, dtype=np.uint8))
