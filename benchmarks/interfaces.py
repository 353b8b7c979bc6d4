"""Each block and command against what it should cost, as ratios within one run."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from common import SOIS, command, compare, row
from gnuradio import analog, blocks, digital, gr, rfsep
from gnuradio import filter as filters
from gnuradio.rfsep.block import buffered
from gnuradio.rfsep.flowgraphs.timing import timed

from rfsep.evaluation import timing
from rfsep.separators import open_separator
from rfsep.separators.onnx_model import read_info
from rfsep.waveforms import FRAME, WAVEFORMS
from rfsep.waveforms.matrices import Pulses

COUNT = 1500 * FRAME


def our_chain(soi: str, recording: Path) -> float:
    graph, add, ber = gr.top_block(), buffered(blocks.add_cc()), rfsep.ber_sink("fixed")
    graph.connect(
        source := rfsep.soi_source(soi, length=COUNT), add, rfsep.matched_filter(soi), ber
    )
    graph.connect(rfsep.interference_source(recording, -3), (add, 1))
    graph.connect((source, 1), (ber, 1))
    return timed(graph, COUNT)


def stock_chain(recording: Path) -> float:
    qpsk = digital.constellation_qpsk()
    taps = (4 * Pulses(WAVEFORMS["qpsk"]).filters[0].real).tolist()
    data = buffered(analog.random_uniform_source_b(0, 4, 1))
    chain = [
        blocks.head(1, COUNT // 16),
        digital.chunks_to_symbols_bc(qpsk.points()),
        filters.interp_fir_filter_ccf(16, taps),
        add := blocks.add_cc(),
        filters.fir_filter_ccf(16, taps),
        digital.constellation_decoder_cb(qpsk),
        compare := blocks.xor_bb(),
    ]
    graph = gr.top_block()
    graph.connect(data, *map(buffered, chain), blocks.null_sink(1))
    graph.connect(chain[0], (compare, 1))
    playback = buffered(blocks.file_source(8, str(recording), True))
    graph.connect(playback, buffered(blocks.multiply_const_cc(1.4)), (add, 1))
    return timed(graph, COUNT)


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen(
        command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak_kb = 0  # polled, since getrusage would count this process's memory from before the fork
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_kb = max([peak_kb, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
        time.sleep(0.01)
    assert process.returncode == 0, arguments
    return time.perf_counter() - began, peak_kb / 1024


def commands(folder: Path) -> None:
    samples = timing.mixture(WAVEFORMS["qpsk"])
    source = folder / "in.cf32"
    out = folder / "out.cf32"
    row("rfsep --help", f"{median(run('--help')[0] for _ in range(5)):.2f} s")
    samples[:FRAME].tofile(source)
    row(
        "separate, one window", f"{median(run('separate', source, out)[0] for _ in range(5)):.2f} s"
    )
    for repeats in (51, 510):
        with source.open("wb") as file:
            for _ in range(repeats):
                samples.tofile(file)
        out.unlink()
        os.sync()
        bare = timing.bare_rate(open_separator(), WAVEFORMS["qpsk"], 3)
        seconds, memory = run("separate", source, out)
        share = repeats * len(samples) / seconds / bare
        row(
            f"separate, {source.stat().st_size / 1e9:.1f} GB",
            f"{seconds:.1f} s, {memory:.0f} MB, {share:.0%} of bare",
        )
    for soi in SOIS:
        began = time.perf_counter()
        compare(soi, "gen:lte:1", ["none", "lmmse", "auto"])
        sweep = time.perf_counter() - began
        seconds, _ = run("ab", "--soi", soi, "--interference", "gen:lte:1", "--out", folder / soi)
        points = json.loads((folder / soi / "results.json").read_text())["points"]
        own = sum(method["seconds"] for point in points for method in point["methods"].values())
        row(
            f"ab, {soi}",
            f"{seconds:.1f} s, {seconds / own:.2f} times the separators' own",
            f"the sweep alone {sweep / own:.2f}",
        )
        model = folder / f"{soi}.onnx"
        run(
            "train",
            "--soi",
            soi,
            "--interference",
            folder / "interferer.cf32",
            "--minutes=0.2",
            "--out",
            model,
        )
        training = read_info(model).training
        row(f"train, {soi}", f"{training['samples'] / training['seconds'] / 1e6:.1f} MS/s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        timing.signals(WAVEFORMS["qpsk"])[1].tofile(recording := Path(scratch) / "interferer.cf32")
        row(
            "stock chain, qpsk",
            f"{median(stock_chain(recording) for _ in range(3)) / 1e6:.0f} MS/s",
        )
        for soi in WAVEFORMS:
            row(
                f"our chain, {soi}",
                f"{median(our_chain(soi, recording) for _ in range(3)) / 1e6:.0f} MS/s",
            )
        commands(Path(scratch))


if __name__ == "__main__":
    main()
