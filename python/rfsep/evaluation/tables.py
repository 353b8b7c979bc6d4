"""Figures as text, and text as aligned columns."""

import re
from collections.abc import Iterable, Sequence

from rfsep.evaluation.scores import Scores
from rfsep.evaluation.summary import TARGETS, Gain, Point, Summary

SCORE_HEADINGS = ("MSE score dB", "BER score dB", "log-BER")


def score_cells(scores: Scores) -> list[str]:
    if scores.log_ber is None:
        return [f"{scores.mse_db:.1f}", "-", "-"]
    ber = "never" if scores.ber_db is None else f"{scores.ber_db:g}"
    return [f"{scores.mse_db:.1f}", ber, f"{scores.log_ber:.2f}"]


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading; the first column is set left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
    return "\n".join([lines[0], "-" * (sum(widths) + 2 * len(widths) - 2), *lines[1:]])


def score_table(scores: dict[str, Scores]) -> str:
    return table([("method", *SCORE_HEADINGS), *([n, *score_cells(s)] for n, s in scores.items())])


def labels(names: Iterable[str]) -> dict[str, str]:
    """Each method's name with its path cut to the last two parts, unless two would then clash."""
    short = {name: re.sub(r"[^:]*/([^/]+/[^/]+)$", r"\1", name) for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def _gain_cell(gain: Gain) -> str:
    return "-" if gain.db is None else f"{gain.relation.strip('=')}{gain.db:.1f}"


def method_rows(summary: Summary) -> list[list[str]]:
    rows = [
        [
            "method",
            *SCORE_HEADINGS,
            *(f"gain at {t:.0e}".replace("e-0", "e-") for t in TARGETS),
            "MS/s",
        ]
    ]
    label = labels(summary.names)
    for one in summary.methods:
        gains = [_gain_cell(gain) for gain in one.gains] or ["-"] * len(TARGETS)
        rows.append(
            [
                label[one.method],
                *score_cells(one.scores),
                *gains,
                rate_cell(one.megasamples_per_second),
            ]
        )
    return rows


def rate_cell(rate: float) -> str:
    return f"{rate:.3g}" if rate < 1000 else f"{rate:,.0f}"


def ber_cell(point: Point) -> str:
    if point.ber is None:
        return "-"
    return f"{point.ber:.1e}" if point.errors else f"<{point.ber_high:.0e}"


def point_rows(summary: Summary) -> list[list[str]]:
    rows = [["method", "SINR dB", "errors", "bits", "BER", "95% interval", "MSE dB", "MS/s"]]
    label = labels(summary.names)
    for p in summary.points:
        interval = f"{p.ber_low:.1e} to {p.ber_high:.1e}" if p.errors else "-"
        counts = f"{p.sinr_db:g}", f"{p.errors:,}", f"{p.bits:,}"
        rows.append(
            [
                label[p.method],
                *counts,
                ber_cell(p),
                interval,
                f"{p.mse_db:.1f}",
                rate_cell(p.megasamples_per_second),
            ]
        )
    return rows


def difference_rows(summary: Summary) -> list[list[str]]:
    rows = [["A", "B", "score", "A - B", "95% interval", "better"]]
    label = labels(summary.names)
    verdicts = label | {"none": "matched filter"}
    for d in summary.differences:
        interval = f"{d.low:+.2f} to {d.high:+.2f}"
        rows.append(
            [
                label[d.first],
                label[d.second],
                d.score,
                f"{d.value:+.2f}",
                interval,
                verdicts[d.winner] if d.winner else "no verdict",
            ]
        )
    return rows
