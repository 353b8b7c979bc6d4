"""Say what the strongest signal in a capture is, and what separation can gain under it."""

import json
import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matplotlib.ticker import EngFormatter

from rfsep.cli import options
from rfsep.emitters.sources import open_source, reading_options
from rfsep.evaluation import plots
from rfsep.files import atomic_write, check_outputs
from rfsep.interferers.inspection import ENVELOPE, Inspection, inspect, stretches
from rfsep.interferers.ofdm.resource_grid import NOISE_LIKE

FREQUENCIES = ("centre", "bandwidth", "symbol_rate")
LABELS = {
    "fft_size": "FFT size",
    "snr_db": "SNR",
    "period": "repeats every",
    "centre": "centre, from the tuning",
}
# The SNR at which each can be decided with few errors.
NEEDED_DB = {"64-QAM": 24, "16-QAM": 18, "16-APSK": 18, "8-PSK": 15, "QPSK": 10, "BPSK": 7}
BURSTY = 0.8  # duty


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", help="a recording, or gen:FAMILY[:VARIANT]")
    add("--json", action="store_true", help="print the findings as JSON")
    add("--out", type=Path, default="inspect.png", help="the picture (default: %(default)s)")
    options.add_reading(parser)


def _prospect(found: Inspection) -> tuple[bool, str]:
    """Whether there is anything to gain, and in words."""
    snr_db, constellation = found.snr_db or 0, found.constellation or ""
    needed = min((db for name, db in NEEDED_DB.items() if name in constellation), default=99)
    if found.kind == ENVELOPE:
        return True, (
            "Its envelope is constant, so the network can take it away. All else in the capture, "
            f"your signal included if it is on, is about {snr_db:.0f} dB below it."
        )
    if found.period:
        return True, (
            f"What repeats can be subtracted, which takes away about {snr_db:.0f} dB of it. That "
            "needs your signal's waveform: the canceller does not do it."
        )
    if snr_db > needed:
        return True, (
            f"It can be demodulated and subtracted where it is {needed} dB or more above your "
            f"signal in that signal's band. What is left is about {snr_db:.0f} dB below it."
        )
    why = "is too noisy to demodulate" if needed < 99 else "has no structure that can be used"
    if found.duty < BURSTY:
        return False, (
            f"There is nothing to gain while it is on: it {why}. The separator's LLRs will mark "
            "its bursts, which helps an interleaved code."
        )
    return False, f"There is nothing to gain beyond a filter: it {why}."


def _next_commands(arguments: Namespace, found: Inspection, has_rate: bool) -> list[str]:
    name = shlex.quote(arguments.input)
    for key, value in vars(arguments).items():
        name += f" --{key} {value}" if value and key in ("format", "rate", "resample") else ""
    cancel = f"rfsep cancel {name} clean.sigmf-data --bandwidth HZ" + (
        "" if has_rate else " --rate HZ"
    )
    compare = f"rfsep ab --interference {name} --soi WAVEFORM --snr 20 --stream --out results"
    is_file = not arguments.input.startswith("gen:")
    return [cancel, compare] if is_file and not found.period else [compare]


def _cell(key: str, value: Any, has_rate: bool) -> str:
    if key in FREQUENCIES:
        unit = "Bd" if key == "symbol_rate" else "Hz"
        return EngFormatter(unit, 3)(value) if has_rate else f"{value:.5f} of the sample rate"
    layouts = {"duty": "{:.0%}", "snr_db": "{:.0f} dB", "kind": "{}", "constellation": "{}"}
    return layouts.get(key, "{:.1f} samples").format(value)


def run(arguments: Namespace) -> None:
    recording = open_source(arguments.input, **reading_options(arguments))
    check_outputs([arguments.out], recording.files)
    pieces, rate = stretches(recording), recording.sample_rate
    found = inspect(pieces)
    fields = {
        key: value * (rate or 1) if key in FREQUENCIES and value is not None else value
        for key, value in asdict(found).items()
    }
    can_gain, prospect = _prospect(found)
    commands = _next_commands(arguments, found, bool(rate)) if can_gain else []
    with atomic_write(arguments.out) as file:
        title = f"{recording.name}: {found.kind}"
        file.write(plots.render(plots.capture, (pieces[0], rate, title), "png"))
    if arguments.json:
        advice = {"can_gain": can_gain, "prospect": prospect, "next": commands}
        print(json.dumps({"format_version": 1, "sample_rate": rate} | fields | advice, indent=1))
        return
    print(f"The strongest signal in {recording.name}:\n")
    for key, value in fields.items():
        if value is not None and not (key == "constellation" and value == NOISE_LIKE):
            print(f"  {LABELS.get(key, key.replace('_', ' ')):24} {_cell(key, value, bool(rate))}")
    print(f"\n{textwrap.fill(prospect, 90)}")
    if commands:
        print("\nNext, with your own signal's bandwidth or waveform:", *commands, sep="\n  ")
    print(f"\nWrote {arguments.out}")
