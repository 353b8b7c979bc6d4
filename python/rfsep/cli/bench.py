"""Time the separators side by side, against the paper's WaveNet on the same cores.

Without GNU Radio, streams run through the library. Without PyTorch, there are no baselines. On a
GPU, each method's output is also checked against the CPU's.
"""

import importlib.util
import json
import logging
import platform
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from rfsep.arrays import Samples, decibels, power
from rfsep.cli import options
from rfsep.errors import check_range
from rfsep.evaluation import timing
from rfsep.evaluation.tables import rate_cell, table
from rfsep.files import check_outputs, write_text
from rfsep.receiver import Receiver
from rfsep.receiver.layout import can_receive
from rfsep.separators import Separator, Stream, open_separator, separate
from rfsep.separators.canceller import WINDOW, Canceller
from rfsep.separators.catalogue import NAMES, shipped_path
from rfsep.separators.model_info import USERS_OWN, soi_name
from rfsep.threads import core_count
from rfsep.waveforms import FRAME, Waveform, get_waveform
from rfsep.waveforms.band import Band

log = logging.getLogger(__name__)

METHODS = ["auto", "general", "fast", "unet", "wavenet", "lmmse", f"lmmse:{timing.INTERFERER}"]
OTHER_WAVEFORM = "qpsk:sps=4,rolloff=0.35"  # which has no model of its own


@dataclass
class Row:
    """Rates are in samples a second."""

    method: str
    soi: str
    rate: float
    bare_rate: float | None = None
    one_thread_rate: float | None = None
    receiver_rate: float | None = None
    flops_per_sample: float | None = None
    note: str = ""


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--soi", action="append", help="repeat for each (default: qpsk and ofdm)")
    options.add_methods(parser, "the shipped models, LMMSE and the canceller")
    add("--rate", type=float, metavar="HZ", help="say which shipped models keep up with this")
    add("--seconds", type=float, default=0.8, help="for each stream (default: %(default)s)")
    add("--repeats", type=int, default=1, help="give the median of this many timings (default: 1)")
    add("--no-baselines", action="store_true", help="skip the paper's networks")
    add("--out", type=Path, default="bench.json", help="(default: %(default)s)")
    options.add_device(parser)


def _installed(module: str) -> bool:
    return all(importlib.util.find_spec(module.rsplit(".", n)[0]) for n in (1, 0))


def _serves(method: str, waveform: Waveform) -> bool:
    return method not in NAMES or shipped_path(method, soi_name(waveform)) is not None


def _stream_rate(
    separator: Separator, samples: Samples, count: float, receive: bool = False
) -> float:
    count = int(max(count, 4 * FRAME))
    window = WINDOW if isinstance(separator, Canceller) else FRAME
    if not _installed("gnuradio.rfsep"):
        engine = (Receiver if receive else Stream)(separator, window)
        return timing.library_rate(engine, samples, count)
    from gnuradio import rfsep
    from gnuradio.rfsep.flowgraphs.timing import block_rate

    block = (rfsep.receiver if receive else rfsep.separator)(separator, window=window)
    return block_rate(block, samples, count)


def _time(method: str, waveform: Waveform, device: str, seconds: float, repeats: int) -> Row:
    log.info("Timing %s for %s", method, waveform.name)
    separator, samples = open_separator(method, waveform, device), timing.mixture(waveform)
    bare, streamed, alone = [], [], []
    for _ in range(repeats):  # in turn, so that a busy moment spoils all three alike
        bare.append(timing.bare_rate(separator, waveform, seconds / 4))
        streamed.append(_stream_rate(separator, samples, seconds * bare[-1]))
        alone.append(timing.bare_rate(separator, waveform, seconds / 8, threads=1))
    row = Row(method, waveform.name, median(streamed), median(bare), median(alone))
    # The others cannot lock at this SINR.
    if method in ("auto", *NAMES) and separator.remodulates and can_receive(waveform):
        row.receiver_rate = _stream_rate(separator, samples, seconds * row.rate / 2, receive=True)
    if separator.device != "cpu":
        ours, cpu = (
            separate(one, samples[: 4 * FRAME])[0]
            for one in (separator, open_separator(method, waveform, "cpu"))
        )
        difference_db = decibels(power(ours - cpu) / power(cpu))
        row.note = f"{separator.device}, {difference_db:.0f} dB from the CPU's output"
    info = getattr(separator, "info", None)
    if info and info.architecture != USERS_OWN and _installed("torch"):
        from rfsep.networks.baselines import flops_per_sample
        from rfsep.networks.model import load_model

        row.flops_per_sample = flops_per_sample(load_model(separator.files[0]))
    return row


def _other_uses(device: str, seconds: float) -> list[Row]:
    """Those whose cost depends on the interferer or on the waveform. Each is timed once."""
    rows, count = [], int(max(1.2e6 * seconds, 4 * FRAME))
    for method, soi, interferer in (
        ("auto", OTHER_WAVEFORM, timing.INTERFERER),
        ("auto", "qpsk", timing.DIGITAL_INTERFERER),
        ("canceller", "qpsk", timing.INTERFERER),
        ("canceller", "qpsk", timing.DIGITAL_INTERFERER),
    ):
        log.info("Timing %s for %s under %s", method, soi, interferer)
        samples = timing.mixture(get_waveform(soi), interferer)
        if method == "auto":
            separator = open_separator(method, soi, device)
        else:
            separator = Canceller(Band.in_hertz(1, 0, 8), device=device)
        row = Row(method, soi, _stream_rate(separator, samples, count), note=f"under {interferer}")
        if method == "auto":
            row.receiver_rate = _stream_rate(separator, samples, count, receive=True)
        rows.append(row)
    return rows


def _baselines(device: str, seconds: float) -> tuple[list[Row], float]:
    from rfsep.networks import baselines
    from rfsep.networks.torch_separator import torch_device

    rows = []
    for name in ("wavenet", "unet"):
        log.info("Timing the paper's %s", name)
        model = baselines.paper_size(name)
        rate, note = baselines.onnx_rate(model, seconds)
        flops = baselines.flops_per_sample(model)
        rows.append(Row(f"paper-size {name}", "any", rate, flops_per_sample=flops, note=note))
    chosen = torch_device(device)
    rate = baselines.starter_kit_rate(chosen, seconds)
    rows.append(
        Row("paper-size wavenet", "any", rate, note=f"PyTorch on {chosen}, as the starter kit")
    )
    return rows, baselines.peak_flops(seconds)


def _table(rows: list[Row], baseline: float | None, peak: float | None) -> str:
    ratios = "x WaveNet", "of bare", "x 1 thread", "of peak"
    lines = [["method", "SOI", "MS/s", *ratios, "receiver MS/s", ""]]
    for row in rows:
        flops = row.flops_per_sample
        lines.append(
            [
                row.method,
                row.soi,
                rate_cell(row.rate / 1e6),
                rate_cell(row.rate / baseline) if baseline else "-",
                f"{row.rate / row.bare_rate:.0%}" if row.bare_rate else "-",
                f"{row.bare_rate / row.one_thread_rate:.2f}"
                if row.bare_rate and row.one_thread_rate
                else "-",
                f"{row.rate * flops / peak:.0%}" if flops and peak else "-",
                rate_cell(row.receiver_rate / 1e6) if row.receiver_rate else "-",
                row.note,
            ]
        )
    return table(lines)


def _advice(row: Row, wanted: float | None) -> str:
    name, most = f"{row.method} for {row.soi}", (row.receiver_rate or row.rate) / timing.HEADROOM
    name += f" {row.note}" * row.note.startswith("under")
    if wanted is None:
        return f"{name} keeps up with a radio to about {most / 1e6:.2g} MS/s."
    return f"{name} {'keeps' if most > wanted else 'does not keep'} up with {wanted / 1e6:g} MS/s."


def run(arguments: Namespace) -> None:
    check_range("seconds", arguments.seconds, 0.01, 600)
    check_range("repeats", arguments.repeats, 1, 100)
    waveforms = [get_waveform(soi) for soi in arguments.soi or ("qpsk", "ofdm")]
    named = [open_separator(method, waveforms[0], "cpu") for method in arguments.method or ()]
    check_outputs([arguments.out], [file for separator in named for file in separator.files])
    rows = [
        _time(method, waveform, arguments.device, arguments.seconds, arguments.repeats)
        for waveform in waveforms
        for method in arguments.method or [one for one in METHODS if _serves(one, waveform)]
    ]
    if not (arguments.method or arguments.soi):
        rows += _other_uses(arguments.device, arguments.seconds)
    baseline = peak = None
    if not _installed("torch"):
        log.warning("PyTorch is not installed, so the paper's networks are not timed")
    elif not arguments.no_baselines:
        paper, peak = _baselines(arguments.device, arguments.seconds / 4)
        rows, baseline = rows + paper, paper[0].rate
    through = "a flowgraph" if _installed("gnuradio.rfsep") else "the library"
    machine = f"{core_count()} {platform.machine()} cores"
    machine += f" with a peak of {peak / 1e9:.0f} GFLOP/s" if peak else ""
    advice = [_advice(row, arguments.rate) for row in rows if row.method in ("auto", *NAMES)]
    print(
        f"\nThrough {through}, on {machine}\n", _table(rows, baseline, peak), "", *advice, sep="\n"
    )
    results = {"format_version": 1, "machine": machine, "through": through, "peak_flops": peak}
    write_text(
        arguments.out,
        json.dumps(results | {"baseline_rate": baseline, "rows": [*map(asdict, rows)]}, indent=1),
    )
