"""Score an estimate of the SOI against the truth.

Stacks hold equally many frames for each SINR, rising, as the RF Challenge's do. Without --bits,
the matched filter reads the bits from both files.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from rfsep.arrays import Array, decibels, power
from rfsep.cli import options
from rfsep.errors import RfsepError
from rfsep.evaluation.scores import scores_of
from rfsep.evaluation.tables import score_table, table
from rfsep.recordings import open_recording
from rfsep.recordings.stacks import load_npy
from rfsep.separators import Stream
from rfsep.separators.base import Passthrough
from rfsep.waveforms import FRAME, get_waveform


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("estimate", type=Path, metavar="ESTIMATE")
    add("truth", type=Path, metavar="TRUTH")
    options.add_soi(parser, recordings=False)
    add("--bits", nargs=2, type=Path, metavar=("ESTIMATED", "TRUE"), help=".npy or raw, one a byte")
    options.add_sinr(parser)
    add("--format", help="sample type of raw files whose name does not say")


def _load_bits(path: Path) -> Array:
    bits = load_npy(path) if path.suffix.lower() == ".npy" else np.fromfile(path, np.uint8)
    if not bits.size or not ((bits == 0) | (bits == 1)).all():
        raise RfsepError(f"{path} must hold bits, each 0 or 1")
    return bits.ravel()


def run(arguments: Namespace) -> None:
    waveform = get_waveform(arguments.soi)
    estimate, truth = (
        open_recording(p, arguments.format) for p in (arguments.estimate, arguments.truth)
    )
    if len(estimate) != len(truth):
        raise RfsepError(f"the estimate has {len(estimate):,} samples and the truth {len(truth):,}")
    sinrs = arguments.sinr if truth.is_stack else [None]
    if len(truth.parts) % len(sinrs):
        raise RfsepError(
            f"{len(truth.parts)} frames do not divide among {len(sinrs)} SINRs; give --sinr"
        )

    # Columns: squared error, samples, bit errors, bits.
    totals = np.zeros((len(sinrs), 4))
    window = truth.parts[0].length if truth.is_stack else FRAME
    streams = [Stream(Passthrough(waveform), window, frames=truth.is_stack, llr=True) for _ in "et"]
    for ours, true in zip(
        *(s.run(r.chunks()) for s, r in zip(streams, (estimate, truth), strict=True)), strict=True
    ):
        count = len(true.mixture)
        errors = np.count_nonzero((ours.llr > 0) != (true.llr > 0))
        row = count * power(ours.mixture - true.mixture), count, errors, len(true.llr)
        totals[true.start * len(sinrs) // len(truth)] += row
    if bad := sum(stream.load.bad_samples for stream in streams):
        raise RfsepError(f"{bad:,} samples are NaN or infinite, so there is no score")
    if arguments.bits:
        ours_bits, true_bits = map(_load_bits, arguments.bits)
        if not len(ours_bits) == len(true_bits) == totals[:, 3].sum():
            raise RfsepError(
                f"the files hold {len(ours_bits):,} and {len(true_bits):,} bits, "
                f"but this much {waveform.name} carries {totals[:, 3].sum():,.0f}"
            )
        totals[:, 2] = (ours_bits != true_bits).reshape(len(sinrs), -1).sum(1)

    mse, ber = totals[:, 0] / totals[:, 1], totals[:, 2] / np.maximum(totals[:, 3], 1)
    rows = [
        [
            "all" if sinr is None else f"{sinr:g}",
            f"{decibels(m):.2f}",
            f"{b:.2e}",
            f"{t[2]:,.0f}",
            f"{t[3]:,.0f}",
        ]
        for sinr, m, b, t in zip(sinrs, mse, ber, totals, strict=True)
    ]
    print(table([["SINR dB", "MSE dB", "BER", "errors", "bits"], *rows]))
    if truth.is_stack:
        scores = scores_of(arguments.sinr, mse.tolist(), ber.tolist())
        print(f"\n{score_table({arguments.estimate.name: scores})}")
