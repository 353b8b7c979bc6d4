"""The parts of the OFDM interferer's model that run in kernels."""

import numpy as np
import pytest
from scipy import special

from rfsep.interferers.ofdm.resource_grid import ResourceGrid
from rfsep.interferers.ofdm.timing import find_symbols
from rfsep.waveforms.constellation import QAM16, QPSK
from signals import noise


@pytest.mark.parametrize("shape", [(3, 37), (17, 64), (40, 301)])
def test_each_allocation_is_decided_as_if_its_constellation_were_known(each_width, rng, shape):
    is_dense = np.arange(shape[1]) >= shape[1] // 2
    sent = np.where(is_dense, rng.choice(QAM16.values, shape), rng.choice(QPSK.values, shape))
    channel, variance = np.exp(0.1j * np.arange(shape[1])).astype("F") * 2, 0.02
    heard = sent + noise(sent.size).reshape(shape) * variance**0.5
    found = ResourceGrid().decide(heard * channel, np.full(shape, 4 * variance), channel, 0)

    def posterior_mean(points):
        return special.softmax(-(abs(heard[..., None] - points) ** 2) / variance, -1) @ points

    expected = np.where(is_dense, posterior_mean(QAM16.values), posterior_mean(QPSK.values))
    assert np.mean(abs(found.mean - expected) ** 2) < variance / 10
    assert np.median(abs(found.mean - expected)) < 1e-3


def test_symbols_are_found_after_long_prefixes_and_pauses(each_width):
    bodies, parts, starts = noise(12 * 512).reshape(12, 512), [noise(100, -30)], []
    for index, body in enumerate(bodies):
        parts += [noise(300 * (index == 5) + 1, -30)[1:], body[-40 if index == 9 else -36 :]]
        starts.append(sum(map(len, parts)))
        parts.append(body)
    samples = np.concatenate([*parts, noise(100, -30)])
    timing = find_symbols(samples + noise(len(samples), -25), 512, 36, 1)
    assert timing.peaks == pytest.approx(starts, abs=4)
    assert timing.peaks[:9] == pytest.approx(starts[:9], abs=1)
