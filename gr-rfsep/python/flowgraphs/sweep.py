"""A comparison over a range of SINRs, which can be interrupted and resumed."""

import hashlib
import platform
import threading
from collections.abc import Callable

import numpy as np
from gnuradio import gr
from tqdm import tqdm

from rfsep import __version__
from rfsep.emitters.playback import spectral_centre
from rfsep.emitters.sources import open_source, reading_options
from rfsep.evaluation.results import Counts, Results, Settings
from rfsep.evaluation.scores import UNSCORED
from rfsep.evaluation.snapshot import Snapshot
from rfsep.recordings import Recording
from rfsep.separators import open_separator, open_soi
from rfsep.separators.lmmse import BlockLmmse
from rfsep.separators.runtime import onnxruntime
from rfsep.threads import core_count
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.streams import MAX_FRAME

from .comparison import Comparison, first_frame, run_to_end

ROUND = 10  # frames between looks at the error counts, where those can stop a point


class Sweep:
    def __init__(self, settings: Settings, device: str = "auto", command: str = "") -> None:
        self._settings = s = settings
        reading = reading_options(settings)
        self._soi = open_soi(s.soi, **reading)
        self._interference = open_source(s.interference, **reading, seed=s.seed)
        recordings = [one for one in (self._soi, self._interference) if isinstance(one, Recording)]
        for recording in recordings:
            recording.require(FRAME + 2 * UNSCORED * s.stream)
            _ = recording.unit_gain
        longest = min(MAX_FRAME, *(max(part.length for part in one.parts) for one in recordings))
        self._most_frames = (longest - 2 * UNSCORED) // FRAME if s.stream else s.frames
        """In one flowgraph."""
        centre = spectral_centre(self._interference) if s.centre else 0
        self._shift = (s.shift - centre + 0.5) % 1 - 0.5
        self._separators = {m: open_separator(m, self._soi, device, **reading) for m in s.methods}

        self.files = [file for one in recordings for file in one.files]
        self.files += [file for one in self._separators.values() for file in one.files]

        tested = {digest for recording in recordings for digest in recording.fingerprints()}
        inputs = hashlib.sha256(repr((sorted(tested), [len(one) for one in recordings])).encode())
        for separator in self._separators.values():
            inputs.update(repr(sorted(separator.trained_on)).encode())
            for file in separator.files:
                if file.suffix in (".onnx", ".checkpoint", ".pt", ".py"):
                    inputs.update(file.read_bytes())
        warnings = [
            f"{name} learnt from the samples that it is tested on, so its results flatter it."
            for name, separator in self._separators.items()
            if separator.trained_on & tested
        ]
        versions = {
            "gr-rfsep": __version__,
            "GNU Radio": gr.version(),
            "ONNX Runtime": onnxruntime().__version__,
            "NumPy": np.__version__,
            "Python": platform.python_version(),
            "on": f"{core_count()} {platform.machine()} cores",
        }
        bits = self._soi.bit_count(FRAME) if isinstance(self._soi, Waveform) else 0
        self.results = Results(settings, bits, inputs.hexdigest(), command, versions, warnings)
        self.results.sample_rate = self._interference.sample_rate

    def run(self, after_point: Callable[[], None] = lambda: None) -> None:
        """Measures the points that `results` lacks."""
        settings = self._settings
        missing = [sinr for sinr in settings.sinrs_db if sinr not in self.results.points]
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
        with tqdm(
            total=len(missing) * settings.frames, bar_format=layout, disable=None, leave=False
        ) as bar:
            for done, sinr_db in enumerate(missing, 1):
                bar.set_description_str(f"{sinr_db:g} dB")
                self.results.points[sinr_db] = self._point(sinr_db, bar)
                after_point()
                bar.update(done * settings.frames - bar.n)

    def snapshot(self, sinr_db: float) -> Snapshot:
        truth, mixture, estimates = first_frame(self._graph(sinr_db, 0, 1))
        estimates.pop("none", None)
        waveform = self._soi if isinstance(self._soi, Waveform) else None
        return Snapshot(
            sinr_db,
            waveform,
            truth,
            {"mixture": mixture} | estimates,
            UNSCORED * self._settings.stream,
            self.results.sample_rate,
        )

    def _graph(self, sinr_db: float, first: int, count: int) -> Comparison:
        for separator in self._separators.values():
            if isinstance(separator, BlockLmmse):
                separator.sinr_db = sinr_db  # as the paper does
        seed = self._settings.point_seed(sinr_db, first)
        scene, s = (self._soi, self._interference, self._separators), self._settings
        return Comparison(
            *scene, sinr_db, count, seed, frames=not s.stream, shift=self._shift, snr_db=s.snr_db
        )

    def _point(self, sinr_db: float, bar: tqdm) -> dict[str, Counts]:
        frames, enough = self._settings.frames, self._settings.stop_errors
        totals = {name: Counts() for name in self._separators}
        size = min(ROUND if enough else frames, self._most_frames)
        for first in range(0, frames, size):
            graph = self._graph(sinr_db, first, min(size, frames - first))
            _run_with_progress(graph, bar)
            for name, counts in graph.counts().items():
                totals[name].extend(counts)
            if enough and all(sum(counts.errors) >= enough for counts in totals.values()):
                break
        return totals


def _run_with_progress(graph: Comparison, bar: tqdm) -> None:
    finished, before = threading.Event(), bar.n

    def follow() -> None:
        while not finished.wait(0.3):
            bar.update(before + graph.frames_done() - bar.n)

    threading.Thread(target=follow, daemon=True).start()
    try:
        run_to_end(graph)
    finally:
        finished.set()
