"""The receiver behind a source that runs in real time: latency, shed windows and memory."""

import argparse
import time
from pathlib import Path

import numpy as np
from common import row
from gnuradio import blocks, channels, gr, rfsep


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=2e6)
    parser.add_argument("--window", type=int, default=40_960)
    arguments = parser.parse_args()

    graph, add, ber = gr.top_block(), blocks.add_cc(), rfsep.ber_sink("prbs")
    receiver = rfsep.receiver(sample_rate=arguments.rate, window=arguments.window, live=True)
    throttle = blocks.throttle(gr.sizeof_gr_complex, arguments.rate)
    throttle.set_max_noutput_items(2000)  # about one of a radio's packets
    graph.connect(rfsep.soi_source(data="prbs"), channels.channel_model(0.1, 0.002, 1.00001), add)
    graph.connect(rfsep.interference_source("gen:video:45", -15), (add, 1))
    graph.connect(add, throttle, receiver, blocks.null_sink(gr.sizeof_gr_complex))
    graph.connect((receiver, 1), ber)
    graph.start()
    began, latencies, memory = time.monotonic(), [], []
    while time.monotonic() - began < arguments.seconds:
        time.sleep(0.1)
        latencies.append(1000 * receiver.latency_s())
        memory.append(resident_mb())
    taken = throttle.nitems_written(0) / (time.monotonic() - began) / arguments.rate
    graph.stop()
    graph.wait()
    row("input taken", f"{taken:.2%} of real time")
    row("receiver", receiver.summary())
    row("bits", ber.summary())
    row("latency ms, median and 99%", *np.percentile(latencies[10:], [50, 99]).round())
    row("memory MB by quarter", *(round(max(part)) for part in np.array_split(memory, 4)))


if __name__ == "__main__":
    main()
