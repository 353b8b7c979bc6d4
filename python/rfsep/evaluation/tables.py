"""Figures as text, and text as aligned columns."""

import re
from collections.abc import Iterable, Sequence

from rfsep.evaluation.scores import Scores
from rfsep.evaluation.summary import TARGETS, Gain, Point, Summary


def _score_cells(scores: Scores) -> list[str]:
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
    """As the RF Challenge scores an entry."""
    heading = "method", "MSE score dB", "BER score dB", "log-BER"
    return table([heading, *([name, *_score_cells(one)] for name, one in scores.items())])


def labels(names: Iterable[str]) -> dict[str, str]:
    """What each method is called. A path keeps its last two parts, unless two would then clash."""
    whole = {name: "matched filter" if name == "none" else name for name in names}
    short = {name: re.sub(r"[^:]*/([^/]+/[^/]+)$", r"\1", text) for name, text in whole.items()}
    return short if len(set(short.values())) == len(short) else whole


def power_of_ten(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-").replace("e+00", "")


def range_text(ranges: Iterable[tuple[float, float]]) -> str:
    ends = ([f"{round(end, 1) + 0:g}" for end in pair] for pair in ranges)
    return " and ".join(" to ".join(dict.fromkeys(pair)) for pair in ends) or "never"


def _gain_cell(gain: Gain) -> str:
    return "-" if gain.db is None else f"{gain.relation.strip('=')}{gain.db:.1f}"


def method_rows(summary: Summary) -> list[list[str]]:
    of_bits = [
        "log-BER",
        f"SINR for BER < {power_of_ten(TARGETS[0])}",
        *(f"gain at {power_of_ten(target)}" for target in TARGETS),
    ]
    rows = [["method", "MSE score", *(of_bits if summary.methods[0].gains else []), "MS/s"]]
    for one, label in zip(summary.methods, labels(summary.names).values(), strict=True):
        row = [label, f"{one.scores.mse_db:.1f}"]
        if one.gains:
            row += [f"{one.scores.log_ber:.2f}", range_text(one.usable_db)]
            row += map(_gain_cell, one.gains)
        rows.append([*row, rate_cell(one.megasamples_per_second)])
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
    for d in summary.differences:
        interval = f"{d.low:+.2f} to {d.high:+.2f}"
        rows.append(
            [
                label[d.first],
                label[d.second],
                d.score,
                f"{d.value:+.2f}",
                interval,
                label[d.winner] if d.winner else "no verdict",
            ]
        )
    return rows
