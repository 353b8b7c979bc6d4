"""A model of the unrolled detector as a separator, for any waveform or for a band."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import NUMPY, Array, Samples, as_complex, interleaved
from rfsep.detection.phase_trellis import follow_phase
from rfsep.errors import RfsepError
from rfsep.separators import band_passes, unrolled
from rfsep.separators.base import Place, Separation
from rfsep.separators.model_info import ModelInfo
from rfsep.separators.native.loading import in_kernels, trial_window
from rfsep.separators.native.unrolled import UnrolledPasses
from rfsep.separators.placement import OnnxBased
from rfsep.separators.runtime import one_line
from rfsep.separators.unrolled import FEATURES, FOLD, Gains, Network, detect
from rfsep.separators.white_noise import in_white_noise
from rfsep.waveforms import Waveform
from rfsep.waveforms.band import Band

INPUTS = ("index", "residual", "features", "hidden")
OUTPUTS = ("waveform", "image", "gains", "next_hidden")


class _Passes(OnnxBased):
    """The file holds one pass of the network. A modem runs between the passes."""

    one_by_one, batch = True, 4
    gains: tuple[Gains, Gains]
    """Their start and their scale."""

    def __init__(
        self, path: Path, info: ModelInfo, probe: Any, waveform: Waveform | None, device: str
    ) -> None:
        """`probe` is any session of that file."""
        super().__init__(waveform)
        self.info, self.files, self.trained_on = info, (path,), info.trained_on
        self.context = max(info.context, waveform.context if waveform else 0)
        self.granule = info.granule
        self._kernels = in_kernels(
            path,
            lambda weights: UnrolledPasses(weights, info.options, *self.gains),
            partial(self._run, probe),
            self._trial,
        )
        self._start(path, device)

    def _trial(self, network: Network) -> list[Array]:
        window, outputs, hidden = trial_window(64 * FOLD), [], None
        features = np.cos(np.arange(FEATURES * 64, dtype=np.float32)).reshape(1, FEATURES, 64)
        for index in range(self.info.options["passes"]):
            *found, hidden = network(index, window, features, hidden)
            outputs += found
        return outputs

    def prepare(self, length: int, batch: int) -> None:
        if self._gpu is not None or not self._kernels:
            self._network(length)

    def _network(self, length: int) -> Network:
        return partial(
            self._run, self._sessions.open(batch=1, pairs=2 * length, steps=length // FOLD)
        )

    def _run(
        self, session: Any, index: int, residual: Samples, features: Array, hidden: Array | None
    ) -> tuple[Array, Array, Array, Array]:
        if hidden is None:
            hidden = np.zeros((1, self.info.options["channels"], features.shape[2]), np.float32)
        values = np.array(index, np.int64), interleaved(residual), features, hidden
        try:
            wave, image, gains, hidden = session.run(None, dict(zip(INPUTS, values, strict=True)))
        except Exception as error:
            raise RfsepError(f"{self.files[0]} failed: {one_line(error)}") from error
        return as_complex(wave), as_complex(image), gains, hidden


class UnrolledSeparator(_Passes):
    remodulates, gains = True, (unrolled.START, unrolled.SCALE)
    waveform: Waveform

    def separate(self, windows: Samples) -> Separation:
        return self.each_alone(windows)

    def separate_at(self, window: Samples, place: Place) -> Separation:
        if self._gpu is None and self._kernels:
            found = self._kernels.detect(window, self.waveform, place.start)
        else:
            network, passes = self._network(window.shape[1]), self.info.options["passes"]
            modem = self.waveform.modem(place.start, window.shape[1], tapered=True)
            found = Separation(*detect(window, self.waveform, modem, network, passes, NUMPY))
        return in_white_noise(window, found, self.waveform, place.start) or found


class BandSeparator(_Passes):
    """For an SOI known from a recording, whose band the model holds."""

    gains = band_passes.START, band_passes.SCALE

    def separate(self, windows: Samples) -> Separation:
        band = Band(self.info.options["width"], self.info.options["offset"])
        return Separation(np.concatenate([self.in_band(row[None], band) for row in windows]))

    def in_band(self, window: Samples, band: Band) -> Samples:
        """Where both signals have constant envelopes, a trellis takes the last pass's place."""
        mixture, back = band_passes.levelled(window, band, NUMPY)
        for index, estimate in enumerate(self.estimates(mixture, band)):
            if index == self.info.options["passes"] - 2:
                followed = follow_phase(mixture[0], estimate[0], band.width)
                if followed is not None:
                    return np.asarray(followed * back)
        return np.asarray(estimate * back)

    def estimates(self, mixture: Samples, band: Band) -> Iterator[Samples]:
        """After each pass of the network."""
        if self._gpu is None and self._kernels:
            return self._kernels.band_estimates(mixture, band)
        network = self._network(mixture.shape[1])
        return band_passes.estimates(mixture, band, network, self.info.options["passes"], NUMPY)
