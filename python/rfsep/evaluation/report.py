"""The files that a comparison leaves: results.json, results.csv and report.html."""

import base64
import csv
import io
from collections.abc import Callable
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

import jinja2

from rfsep.evaluation import plots, tables
from rfsep.evaluation.conclusion import conclusion
from rfsep.evaluation.folder import Folder
from rfsep.evaluation.results import Results
from rfsep.evaluation.snapshot import Snapshot
from rfsep.evaluation.summary import Point, Summary
from rfsep.files import write_text


def write_report(folder: Folder, results: Results, summary: Summary, snapshot: Snapshot) -> None:
    settings = results.settings
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text(), autoescape=True)
    page = template.render(
        vars(results),
        title=f"{_name(settings.soi)} under {', '.join(map(_name, settings.interference))}",
        conclusion=conclusion(summary, results.sample_rate),
        sinrs=results.sinrs_db,
        methods=tables.method_rows(summary),
        points=tables.point_rows(summary),
        differences=tables.difference_rows(summary),
        curves=_embedded(plots.curves, summary),
        speed=_embedded(plots.quality_against_speed, summary),
        snapshot=_embedded(plots.before_and_after, snapshot),
        snapshot_sinr=snapshot.sinr_db,
    )
    results.save(folder.results, asdict(summary))
    write_text(folder.table, _csv(summary))
    write_text(folder.report, page)
    folder.unfinished.unlink(missing_ok=True)


def _name(source: str) -> str:
    return "/".join(Path(source).parts[-2:])


def _embedded(draw: Callable[[Any], Any], subject: object) -> str:
    return (
        "data:image/svg+xml;base64," + base64.b64encode(plots.render(draw, subject, "svg")).decode()
    )


def _csv(summary: Summary) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(field.name for field in fields(Point))
    for point in summary.points:
        # A spreadsheet would run a name that begins like a formula.
        quote = "'" * point.method.startswith(("=", "+", "-", "@", "\t", "\r"))
        writer.writerow([quote + point.method, *astuple(point)[1:]])
    return text.getvalue()
