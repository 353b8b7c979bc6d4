"""A model of the unrolled detector as a separator, for any waveform or for a band."""

from pathlib import Path

import numpy as np

from rfsep.arrays import NUMPY, Array, Samples, as_complex, interleaved
from rfsep.errors import RfsepError
from rfsep.separators.band_passes import in_band
from rfsep.separators.base import Place, Separation
from rfsep.separators.model_info import ModelInfo
from rfsep.separators.placement import OnnxBased
from rfsep.separators.runtime import one_line
from rfsep.separators.unrolled import FOLD, Network, detect
from rfsep.separators.white_noise import in_white_noise
from rfsep.waveforms import Waveform
from rfsep.waveforms.band import Band

INPUTS = ("index", "residual", "features", "hidden")
OUTPUTS = ("waveform", "image", "gains", "next_hidden")


class _Passes(OnnxBased):
    """ONNX Runtime runs each pass of the network, and a modem runs between them."""

    one_by_one = True

    def __init__(self, path: Path, info: ModelInfo, waveform: Waveform | None, device: str) -> None:
        super().__init__(waveform)
        self.info, self.files, self.trained_on = info, (path,), info.trained_on
        self.context = max(info.context, waveform.context if waveform else 0)
        self.granule = info.granule
        self._start(path, device)

    def prepare(self, length: int, batch: int) -> None:
        self._network(length)

    def _network(self, length: int) -> Network:
        session = self._sessions.open(batch=1, pairs=2 * length, steps=length // FOLD)

        def network(
            index: int, residual: Samples, features: Array, hidden: Array | None
        ) -> tuple[Array, Array, Array, Array]:
            if hidden is None:
                hidden = np.zeros((1, self.info.options["channels"], length // FOLD), np.float32)
            values = np.array(index, np.int64), interleaved(residual), features, hidden
            try:
                wave, image, gains, hidden = session.run(
                    None, dict(zip(INPUTS, values, strict=True))
                )
            except Exception as error:
                raise RfsepError(f"{self.files[0]} failed: {one_line(error)}") from error
            return as_complex(wave), as_complex(image), gains, hidden

        return network


class UnrolledSeparator(_Passes):
    remodulates = True
    waveform: Waveform

    def separate(self, windows: Samples) -> Separation:
        return self.each_alone(windows)

    def separate_at(self, window: Samples, place: Place) -> Separation:
        length, passes = window.shape[1], self.info.options["passes"]
        modem = self.waveform.modem(place.start, length, tapered=True)
        network = self._network(length)
        found = Separation(*detect(window, self.waveform, modem, network, passes, NUMPY))
        return in_white_noise(window, found, self.waveform, place.start) or found


class BandSeparator(_Passes):
    """For an SOI known from a recording, whose band the model holds."""

    def separate(self, windows: Samples) -> Separation:
        band = Band(self.info.options["width"], self.info.options["offset"])
        return Separation(np.concatenate([self.in_band(row[None], band) for row in windows]))

    def in_band(self, window: Samples, band: Band) -> Samples:
        network = self._network(window.shape[1])
        return np.asarray(in_band(window, band, network, self.info.options["passes"], NUMPY))
