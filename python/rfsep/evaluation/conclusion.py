"""What a comparison comes to, in plain sentences: what to deploy, its gain, and its speed."""

import math

from rfsep.evaluation.summary import TARGETS, MethodSummary, Summary
from rfsep.evaluation.tables import ber_cell, labels, power_of_ten, range_text, rate_cell
from rfsep.evaluation.timing import HEADROOM

LIVE_MARGIN = 2 * HEADROOM  # the receiver's synchronisation may cost as much as the separator


def conclusion(summary: Summary, sample_rate: float | None) -> list[str]:
    """`summary` includes the matched filter, and `sample_rate` is the recording's."""
    best = _choice(summary, summary.methods)
    label = labels(summary.names)[best.method]
    if best.method == "none":
        return ["Keep the matched filter: no separator here does better."]
    score = "error rate" if best.gains else "mean squared error"
    if not summary.has_verdicts:
        choice = f"{label} has the lowest {score}, but from too few frames to be sure."
    elif len(_equals(summary, summary.methods)) > 1:
        choice = f"Deploy {label}: it is the fastest of those that tie for the lowest {score}."
    else:
        choice = f"Deploy {label}: it has the lowest {score}."
    return [choice, _gain(summary, best), _pace(summary, best, sample_rate)]


def _score(method: MethodSummary) -> float:
    return method.scores.mse_db if method.scores.log_ber is None else method.scores.log_ber


def _equals(summary: Summary, methods: list[MethodSummary]) -> list[MethodSummary]:
    """The best of them, and those that it does not beat beyond chance."""
    best = min(methods, key=_score)
    if not summary.has_verdicts:
        return [best]
    score = "MSE score" if best.scores.log_ber is None else "log-BER"
    won = [d for d in summary.differences if (d.score, d.winner) == (score, best.method)]
    beaten = {name for d in won for name in (d.first, d.second)} - {best.method}
    return [one for one in methods if one.method not in beaten]


def _choice(summary: Summary, methods: list[MethodSummary]) -> MethodSummary:
    equals = _equals(summary, methods)
    return max(equals, key=lambda one: (one.method == "none", one.megasamples_per_second))


def _gain(summary: Summary, method: MethodSummary) -> str:
    pairs = list(zip(summary.curve("none"), summary.curve(method.method), strict=True))
    if not method.gains:
        saved = sum(before.mse_db - after.mse_db for before, after in pairs) / len(pairs)
        return f"On average it leaves {saved:.1f} dB less error than there is in the mixture."
    gain, target = method.gains[0], power_of_ten(TARGETS[0])
    if gain.db and gain.db > 0:
        bound = "at least " if gain.relation == ">" else ""
        return (
            f"It holds the BER under {target} at SINRs of {range_text(method.usable_db)} dB, "
            f"and so reaches it with {bound}{gain.db:.1f} dB less SINR than the matched filter."
        )
    caveat = "" if gain.relation == ">" else f"; this sweep shows no gain at a BER of {target}"
    before, after = max(
        pairs, key=lambda pair: (pair[0].ber or 0) / (pair[1].ber or pair[1].ber_high or math.inf)
    )
    return (
        f"It gains most at {after.sinr_db:g} dB SINR, where it takes the BER from "
        f"{ber_cell(before)} to {ber_cell(after)}{caveat}."
    )


def _pace(summary: Summary, method: MethodSummary, sample_rate: float | None) -> str:
    speed = f"On this machine it ran at {rate_cell(method.megasamples_per_second)} MS/s"
    if not sample_rate:
        most = rate_cell(method.megasamples_per_second / LIVE_MARGIN)
        return f"{speed}, which leaves time to synchronise to a radio at about {most} MS/s."
    needed = LIVE_MARGIN * sample_rate / 1e6
    recording = f"the recording's {rate_cell(sample_rate / 1e6)} MS/s"
    if method.megasamples_per_second >= needed:
        return f"{speed}, so it keeps up with {recording}."
    quick = [m for m in summary.methods if m.megasamples_per_second >= needed or m.method == "none"]
    other = _choice(summary, quick).method
    instead = (
        f"; {labels(summary.names)[other]} is the best that keeps up" if other != "none" else ""
    )
    return (
        f"{speed}, too slow for {recording} live: to synchronise as well, it would need "
        f"{rate_cell(needed)}{instead}."
    )
