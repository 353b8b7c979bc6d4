"""The kernels that stand in for SciPy or NumPy, against those."""

import numpy as np
import pytest
from hypothesis import given, strategies
from hypothesis.extra.numpy import array_shapes
from scipy import fft, ndimage, signal

from rfsep.arrays import NUMPY
from rfsep.detection.belief import Spectrogram
from rfsep.detection.decisions import soft_decisions
from rfsep.dsp import fourier, stft
from rfsep.dsp.envelope import by_envelope
from rfsep.dsp.estimation import Response, between_blocks, fine_lag, slow_ratio
from rfsep.dsp.filters import EDGES, moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.dsp.polyphase import resampled
from rfsep.interferers.ofdm.modem import ramps
from rfsep.waveforms import get_waveform
from rfsep.waveforms.constellation import CONSTELLATIONS
from signals import mse_db, noise, wideband_fm


@pytest.mark.parametrize("mode", EDGES)
@given(
    array_shapes(max_dims=3, max_side=20) | strategies.sampled_from([(5000,), (90, 70)]),
    strategies.integers(1, 50),
    strategies.integers(-1, 2),
    strategies.sampled_from("fdFD"),
)
def test_moving_average(mode, shape, size, axis, kind):
    values = noise(int(np.prod(shape))).reshape(shape)
    values, axis = (
        (values if kind.isupper() else values.real).astype(kind),
        min(axis, len(shape) - 1),
    )
    found = moving_average(values, size, axis, mode)
    assert found.dtype == values.dtype
    assert found == pytest.approx(ndimage.uniform_filter1d(values, size, axis, mode=mode), abs=1e-5)


@given(strategies.integers(1, 40), strategies.integers(1, 70), strategies.booleans())
def test_between_blocks(blocks, size, is_real):
    values, count = noise(blocks).real if is_real else noise(blocks), blocks * size - size // 3
    expected = np.interp(np.arange(count), size * np.arange(blocks) + (size - 1) / 2, values)
    assert between_blocks(values, size, count) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("hop", [*stft.QUICK_HOPS, 48])
@given(strategies.integers(128, 5000))
def test_stft_and_its_inverse(hop, count):
    samples, window = noise(count), signal.windows.cosine(2 * hop)
    spectra = stft.stft(samples, hop)
    expected = signal.stft(samples, window=window, nperseg=2 * hop, return_onesided=False)[2]
    assert abs(spectra - window.sum() * expected.T).max() < 1e-4
    assert abs(stft.istft(spectra, count) - samples).max() < 1e-5


@pytest.mark.parametrize("size", [1, 6, 64, 75, 77, 256, 272, 480, 2048, 3600])
def test_fourier(each_width, size):
    for rows, count, norm in (
        (1, size, "backward"),
        (21, size // 2 + 1, "ortho"),
        (3, size + 5, "forward"),
    ):
        values = noise(rows * count).reshape(rows, count)
        for ours, theirs in (fourier.fft, fft.fft), (fourier.ifft, fft.ifft):
            expected = theirs(values.astype(complex), size, norm=norm)
            assert abs(ours(values, size, norm) - expected).max() < 2e-6 * abs(expected).max()


def test_a_resampled_pulse_matches_as_the_pulse_does():
    pulse, lattice, times = get_waveform("qpsk").pulse, Lattice(4000, 7.3), np.arange(300, 3700, 8)
    samples = pulse.superpose(noise(len(times)), times, 4000)
    found = resampled(pulse, 7.3).correlate(lattice.take(samples), times / 7.3)
    expected = pulse.correlate(samples, times)
    assert np.linalg.norm(found - expected) < 5e-3 * np.linalg.norm(expected)


def test_ramps(rng):
    delays, gains, carriers = rng.uniform(-9e3, 9e3, 7), noise(7), range(-611, 500)
    expected = gains[:, None] * np.exp(2j * np.pi * np.outer(delays, carriers) / 2048)
    assert abs(ramps(delays, carriers, 2048, gains) - expected).max() < 2e-6


@pytest.mark.parametrize("points", CONSTELLATIONS.values())
def test_soft_decisions(points, rng):
    symbols, variance = noise(1001), rng.uniform(0.01, 2, 1001).astype("f")
    expected = points.posterior(symbols / variance, 1 / variance, NUMPY)
    found = soft_decisions(points, symbols, variance, np.zeros_like)
    for ours, theirs in zip(found, (expected, *points.moments(expected, NUMPY)), strict=False):
        assert abs(ours - theirs).max() < 1e-4


@pytest.mark.parametrize(("cycles", "noise_db", "error"), [(0, 0, 0.01), (12, -20, 0.01)])
def test_slow_ratio_follows_a_gain_and_not_the_noise(cycles, noise_db, error):
    gain, energy = np.exp(2j * np.pi * cycles * np.linspace(0, 1, 900)), np.resize([1.0, 0, 3], 900)
    found = slow_ratio(gain * energy + energy**0.5 * noise(900, noise_db), energy)
    assert np.mean(abs(found - gain) ** 2) < error


def test_a_spectrogram_gives_its_nearest_values_and_wraps_in_frequency(rng):
    times, frequencies = np.sort(rng.uniform(0, 99, 9)), np.linspace(0.3, 0.6, 7)
    values, when, where = rng.random((9, 7)), rng.uniform(-9, 110, 40), rng.uniform(0, 0.9, 30)
    rows, columns = (
        abs(a[:, None] - b).argmin(1) for a, b in ((when, times), (where, frequencies))
    )
    found = Spectrogram(values, times, frequencies).at(when, where + rng.integers(-2, 2, 30))
    assert found == pytest.approx(values[rows][:, columns])


@pytest.mark.parametrize(("bins", "reach", "paths"), [(64, 40, 3), (2048, 500, 5), (1000, 90, 60)])
def test_a_response_bridges_the_bins_that_say_nothing(each_width, rng, bins, reach, paths):
    taps = np.zeros(bins, complex)
    taps[rng.choice(np.arange(-min(reach, bins // 3), 20), paths, False)] = noise(paths)
    truth, is_heard = fft.fft(taps), rng.random(bins) < 0.7
    response = Response(bins, reach)
    response.fit(1e4 * is_heard * (truth + noise(bins, -40, seed=2)), 1e4 * is_heard, rounds=6)
    assert mse_db(response.values[~is_heard], truth[~is_heard]) < -40


def test_an_envelope_gives_a_steady_signal_whole_and_nothing_of_the_noise(each_width):
    steady, added = wideband_fm(20_001, 0), noise(20_001, -15)
    error = by_envelope(steady + added) - steady
    assert mse_db(error, 0) < -13
    assert abs(np.vdot(added, error)) < 0.05 * np.vdot(added, added).real
    assert mse_db(by_envelope(added), 0) < -15 - 20


def test_a_lag_is_refined_though_some_positions_lie_beyond_the_samples():
    samples = np.tile(noise(100), 5)
    assert fine_lag(samples, np.arange(-3, 503), 100.2) == pytest.approx(100, abs=0.02)
