import numpy as np
import pytest
from scipy import signal

from rfsep.arrays import power
from rfsep.emitters.families import FAMILIES
from rfsep.emitters.sources import Generated, open_source
from rfsep.errors import RfsepError


@pytest.mark.parametrize("family", [*FAMILIES, "any", "white"])
def test_emitters_are_seeded_finite_and_near_unit_power(family):
    def draw(variant):
        return Generated(family, variant)(np.random.default_rng(variant), 20_000)

    pieces = [draw(variant) for variant in range(15)]
    assert all(piece.shape == (20_000,) and np.isfinite(piece).all() for piece in pieces)
    assert 0.5 < np.median([power(piece) for piece in pieces]) < 1.5
    np.testing.assert_array_equal(pieces[3], draw(3))


@pytest.mark.parametrize("family", ["fsk", "gmsk", "fm", "video", "chirp"])
def test_angle_modulation_has_a_constant_envelope(family, rng):
    np.testing.assert_allclose(abs(FAMILIES[family][0](rng, rng, 5000)), 1, atol=1e-5)


def test_a_variant_is_one_radio_and_the_seed_is_its_data():
    names = ("gen:psk:3", 0), ("gen:psk:3", 1), ("gen:psk:4", 0)
    samples = [open_source(name, seed=seed).read() for name, seed in names]
    first, same, other = (np.log10(signal.welch(x, return_onesided=False)[1]) for x in samples)
    assert abs(first - same).mean() < 0.1 < abs(first - other).mean()
    assert abs(np.vdot(samples[0], samples[1])) < 0.05 * len(samples[0])


@pytest.mark.parametrize("name", ["gen:", "gen:morse", "gen:fsk:x", "gen:fsk:" + "9" * 30])
def test_bad_names(name):
    with pytest.raises(RfsepError, match=r"gen:FAMILY|one of fsk"):
        open_source(name)
