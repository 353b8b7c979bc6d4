import numpy as np
from gnuradio import rfsep
from hypothesis import given, strategies

from graphs import run_block, tag
from rfsep.waveforms import WAVEFORMS
from rfsep.waveforms.noise import measured_llr
from signals import noise


@given(
    strategies.sampled_from(list(WAVEFORMS)),
    strategies.integers(160, 9000),
    strategies.integers(20, 5000),
)
def test_equals_the_library_however_it_is_cut(name, count, chunk):
    waveform, samples = WAVEFORMS[name], noise(count, 6)
    tags = [tag(waveform.period + 1, "mark")]
    bits, symbols, llr = run_block(
        rfsep.matched_filter(name), samples, tags=tags, outputs=3, chunk=chunk
    )
    expected = waveform.matched_filter(samples)
    np.testing.assert_allclose(symbols.data, expected, atol=1e-4)
    np.testing.assert_array_equal(bits.data, waveform.decide(symbols.data))
    np.testing.assert_allclose(llr.data, measured_llr(waveform, expected[None])[0], atol=1e-2)
    assert bits.tags("mark") == llr.tags("mark") == [(waveform.bits_per_period, 0)]
    assert symbols.tags("mark") == [(waveform.carriers, 0)]


def test_a_given_noise_variance_is_that_at_the_input():
    _, symbols, llr = run_block(
        rfsep.matched_filter("qpsk", noise_variance=8), noise(1600), outputs=3
    )
    np.testing.assert_allclose(llr.data, -(8**0.5) * symbols.data.view(np.float32) / 0.5, rtol=1e-4)
