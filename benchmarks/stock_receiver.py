"""The SINR that a stock QPSK receiver needs for a BER of 1e-2, and our loss in white noise."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
from common import recordings_parser, row
from gnuradio import analog, blocks, digital, gr, rfsep
from gnuradio import filter as filters
from reception import Scene, threshold
from scipy import special


def stock_ber(scene: Scene, loops: tuple[float, float], sinr_db: float) -> float:
    """AGC, FLL, RRC, symbol sync and Costas. It is spared the gain range and the DC offset, the
    first quarter is not counted, and every quarter turn and slip is forgiven.
    """
    radio = replace(scene.radio, gain=1, dc=0, gain_steps=())
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(
        blocks.vector_source_c(scene.capture(sinr_db, radio).tolist()),
        analog.agc_cc(1e-3, 1, 1),
        filters.fir_filter_ccf(4, filters.firdes.low_pass(1, 1, 0.08, 0.05)),
        digital.fll_band_edge_cc(4, 0.5, 45, loops[0]),
        filters.fir_filter_ccf(1, filters.firdes.root_raised_cosine(1, 4, 1, 0.5, 33)),
        analog.agc_cc(1e-3, 1, 1),
        digital.symbol_sync_cc(digital.TED_GARDNER, 4, loops[1] / 2, 1, 1, 0.01, 1),
        digital.costas_loop_cc(loops[1], 4),
        sink,
    )
    graph.run()
    symbols = np.array(sink.data(), np.complex64)
    symbols, rates = symbols[len(symbols) // 4 :], []
    for turns in range(4):
        bits = ((symbols * np.complex64(1j**turns)).view(np.float32) < 0).astype(np.uint8)
        graph, ber = gr.top_block(), rfsep.ber_sink()
        graph.connect(blocks.vector_source_b(bits.tolist()), ber)
        graph.connect(blocks.vector_source_b(scene.bits.tolist()), (ber, 1))
        graph.run()
        rates.append((ber.errors() + ber.bits_lost() / 2) / len(bits))
    return min(rates)


def main() -> None:
    recordings = recordings_parser(__doc__).parse_args().recordings
    for name in ("fm_video", "nxdn"):
        scenes = [Scene("qpsk", recordings / name / "test", seed, 8) for seed in range(3)]

        def ber(loops: tuple[float, float], sinr_db: float, scenes: list[Scene] = scenes) -> float:
            return float(np.mean([stock_ber(scene, loops, sinr_db) for scene in scenes]))

        tunings = itertools.product((0.002, 0.01, 0.03), (0.02, 0.06))
        best, loops = min((threshold(partial(ber, loops), 6), loops) for loops in tunings)
        row(name, f"stock chain {best:.1f} dB", f"loop bandwidths {loops}")

    for esn0_db in (5, 7, 9):
        scenes = [Scene("qpsk", recordings / "nxdn/test", seed, 48) for seed in range(5)]
        for scene in scenes:
            scene.radio = replace(scene.radio, noise_db=10 * np.log10(16) - esn0_db, gain_steps=())
        measured = np.mean([scene.received_ber(150) for scene in scenes])
        loss_db = esn0_db - 10 * np.log10(2 * special.erfcinv(2 * measured) ** 2)
        row(f"Es/N0 {esn0_db} dB", f"BER {measured:.2e}", f"{loss_db:.2f} dB from theory")


if __name__ == "__main__":
    main()
