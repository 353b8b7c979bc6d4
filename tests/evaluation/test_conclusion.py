from rfsep.evaluation.conclusion import conclusion
from rfsep.evaluation.results import Counts, Results, Settings
from rfsep.evaluation.summary import summarise
from rfsep.waveforms import FRAME

SINRS = [-24, -21, -18, -15]
MATCHED = [300, 210, 150, 100], 100


def concluded(sample_rate=None, frames=8, **methods):
    """Each method has its errors in 1,000 bits at each SINR, and its MS/s."""
    methods = {"none": MATCHED} | methods
    points = {
        sinr: {
            name: Counts([errors[n]] * frames, [0.1] * frames, frames * FRAME / rate / 1e6)
            for name, (errors, rate) in methods.items()
        }
        for n, sinr in enumerate(SINRS)
    }
    results = Results(Settings("qpsk", ["x"], [*methods], SINRS), 1000, "", "", {}, [], points)
    return " ".join(conclusion(summarise(results), sample_rate))


def test_a_curve_that_rises_again_shows_its_range_and_its_gain():
    text = concluded(1e6, auto=([100, 1, 100, 100], 4))
    assert text.startswith("Deploy auto")
    assert "-22.5 to -19.5 dB" in text
    assert "at least 7.5 dB" in text
    assert "keeps up with the recording's 1 MS/s" in text


def test_a_method_that_is_too_slow_is_given_a_stand_in():
    text = concluded(4e6, auto=([1] * 4, 5), fast=([50] * 4, 20), lmmse=([90] * 4, 50))
    assert "too slow" in text
    assert "fast is the best that keeps up" in text


def test_a_tie_goes_to_the_faster_and_no_gain_to_the_matched_filter():
    assert concluded(auto=([1] * 4, 5), general=([1] * 4, 6)).startswith("Deploy general")
    assert concluded(auto=(MATCHED[0], 500)).startswith("Keep the matched filter")


def test_a_gain_that_stays_above_the_target_is_given_in_ber():
    assert "at -21 dB SINR, where it takes the BER from 2.1e-01 to 2.0e-02" in concluded(
        auto=([200, 20, 100, 90], 5)
    )


def test_few_frames_give_no_advice():
    assert "Deploy" not in concluded(frames=2, auto=([1] * 4, 5))
