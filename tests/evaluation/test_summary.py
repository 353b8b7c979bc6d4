import numpy as np
import pytest

from rfsep.evaluation.results import Counts, Results, Settings
from rfsep.evaluation.scores import SINRS_DB, ranges_under, scores_of
from rfsep.evaluation.summary import summarise


def summary_of(**errors):
    """Each method's errors by frame, at one SINR, with 1,000 bits to a frame."""
    point = {
        name: Counts(list(e), [count / 1000 + 1e-4 for count in e], 1.0)
        for name, e in errors.items()
    }
    return summarise(
        Results(Settings("qpsk", ["x"], list(errors), [0]), 1000, "", "", {}, [], {0: point})
    )


def test_scores_are_the_challenges():
    scores = scores_of(SINRS_DB, [1] * 10 + [1e-9], [0.1] * 7 + [1e-3] * 3 + [0])
    assert scores.mse_db == pytest.approx(-50 / 11)
    assert scores.ber_db == -9
    assert scores.log_ber == pytest.approx(-(7 + 9 + 6) / 11)
    assert scores_of(SINRS_DB, [1] * 11, [0.1] * 11).ber_db is None


def test_crossings_are_interpolated_in_log_ber():
    assert ranges_under([-6, -3, 0], [0.1, 1e-3, 0], 1e-2) == [(pytest.approx(-4.5), 0)]
    assert ranges_under([-6, -3], [0.3, 0.1], 1e-2) == []
    twice = ranges_under([-9, -6, -3, 0], [1e-3, 0.1, 0.1, 1e-3], 1e-2)
    np.testing.assert_allclose(twice, [(-9, -7.5), (-1.5, 0)])


def test_bursts_widen_the_interval_and_no_errors_give_a_bound():
    even, bursty, clean = summary_of(
        even=[10] * 100, bursty=[250] * 4 + [0] * 96, clean=[0] * 100
    ).points
    assert even.ber == bursty.ber
    assert bursty.ber_high - bursty.ber_low > 10 * (even.ber_high - even.ber_low) > 0
    assert (clean.ber_low, clean.ber_high) == (0, pytest.approx(3e-5))


def test_pairing_finds_a_small_steady_lead_and_no_lead_in_chance(rng):
    errors = rng.integers(20, 400, 100)
    summary = summary_of(a=errors, b=errors + 2, c=rng.permutation(errors))
    assert {(d.second, d.winner) for d in summary.differences if d.first == "a"} == {
        ("b", "a"),
        ("c", None),
    }
