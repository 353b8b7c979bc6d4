"""Several separators on the same mixtures, each with its own error counters."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blocks, gr, rfsep

from rfsep.arrays import Samples
from rfsep.evaluation.results import Counts
from rfsep.evaluation.scores import UNSCORED
from rfsep.recordings import Recording
from rfsep.separators import Separator
from rfsep.waveforms import FRAME, Waveform

from ..block import buffered


@dataclass
class _Branch:
    separator: Any
    mse: Any
    mse_by_frame: Any
    ber_by_frame: Any


class Comparison(gr.top_block):  # type: ignore[misc]
    """`count` frames at one SINR: independent, as the challenge has them, or as one stream.

    A stream is a piece of the recording, never looped, with more samples at each end that are not
    scored.
    """

    def __init__(
        self,
        soi: Waveform | Recording,
        interference: Recording,
        separators: dict[str, Separator],
        sinr_db: float,
        count: int,
        seed: int,
        *,
        frames: bool = True,
        shift: float = 0.0,
        snr_db: float | None = None,
    ) -> None:
        super().__init__("rfsep comparison")
        self._bits = soi.bit_count(FRAME) if isinstance(soi, Waveform) else 0
        self.unscored = edge = 0 if frames else UNSCORED
        length = count * FRAME + 2 * edge
        play = partial(
            rfsep.interference_source, frames=True, frame_length=FRAME if frames else length
        )
        if isinstance(soi, Waveform):
            source = truth = rfsep.soi_source(soi, seed=seed, frames=frames, length=length)
        else:
            source, truth = play(soi, 0, seed=seed + 1), blocks.head(gr.sizeof_gr_complex, length)
            self.connect(source, truth)
        mixture = buffered(blocks.add_cc())
        self.connect(truth, (mixture, 0))
        self.connect(
            play(interference, sinr_db, snr_db=snr_db, seed=seed, shift=shift), (mixture, 1)
        )

        def scored(port: Any, item_size: int, skipped: int) -> Any:
            if not skipped:
                return port
            self.connect(port, skip := buffered(blocks.skiphead(item_size, skipped)))
            return skip

        samples = partial(scored, item_size=gr.sizeof_gr_complex, skipped=edge)
        bits = partial(
            scored, item_size=1, skipped=soi.bit_count(edge) if isinstance(soi, Waveform) else 0
        )
        true_samples, true_bits = samples(truth), self._bits and bits((source, 1))
        self.truth, self.mixture = truth, mixture

        self._branches = {}
        for name, method in separators.items():
            separator = rfsep.separator(method, soi, frames=frames, check_sync=False)
            mse = rfsep.mse_sink(FRAME)
            branch = _Branch(separator, mse, blocks.vector_sink_f(), blocks.vector_sink_f())
            self.connect(mixture, separator)
            self.connect(samples(separator), mse, branch.mse_by_frame)
            self.connect(true_samples, (mse, 1))
            if self._bits:
                ber = rfsep.ber_sink("fixed", self._bits)
                self.connect(bits((separator, 1)), ber, branch.ber_by_frame)
                self.connect(true_bits, (ber, 1))
            self._branches[name] = branch

    @property
    def separators(self) -> dict[str, Any]:
        return {name: branch.separator for name, branch in self._branches.items()}

    def frames_done(self) -> float:
        return float(np.mean([branch.mse.samples() for branch in self._branches.values()])) / FRAME

    def counts(self) -> dict[str, Counts]:
        return {
            name: Counts(
                [round(ber * self._bits) for ber in branch.ber_by_frame.data()],
                list(branch.mse_by_frame.data()),
                branch.mse.samples() // FRAME * FRAME / branch.separator.samples_per_second(),
            )
            for name, branch in self._branches.items()
        }


def run_to_end(graph: Any) -> None:
    """As `run`, but Ctrl-C is raised: GNU Radio would pass it off as the end of the stream."""
    graph.handle_sigint = False
    try:
        graph.run()
    except KeyboardInterrupt:
        graph.stop()
        graph.wait()
        raise


def first_frame(graph: Comparison) -> tuple[Samples, Samples, dict[str, Samples]]:
    """Runs a short comparison, and returns the SOI, the mixture and each method's estimate."""
    sources = [graph.truth, graph.mixture, *graph.separators.values()]
    sinks = [blocks.vector_sink_c() for _ in sources]
    for source, sink in zip(sources, sinks, strict=True):
        graph.connect(source, sink)
    run_to_end(graph)
    truth, mixture, *estimates = (
        np.array(sink.data()[graph.unscored :][:FRAME], np.complex64) for sink in sinks
    )
    return truth, mixture, dict(zip(graph.separators, estimates, strict=True))
