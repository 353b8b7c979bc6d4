"""A model of the unrolled detector as a separator, for any waveform."""

from pathlib import Path

import numpy as np

from rfsep.arrays import NUMPY, Array, Samples, as_complex, interleaved
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.model_info import ModelInfo
from rfsep.separators.runtime import Sessions
from rfsep.separators.unrolled import FOLD, detect
from rfsep.separators.white_noise import in_white_noise
from rfsep.waveforms import Waveform

INPUTS = ("index", "residual", "features", "hidden")
OUTPUTS = ("waveform", "image", "gains", "next_hidden")


class UnrolledSeparator(Separator):
    """ONNX Runtime runs each pass of the network, and the modem runs between them."""

    thread_safe = one_by_one = remodulates = True
    waveform: Waveform

    def __init__(self, path: Path, info: ModelInfo, waveform: Waveform, device: str) -> None:
        super().__init__(waveform)
        self.info, self.files, self.trained_on = info, (path,), info.trained_on
        self.context, self.granule = max(info.context, waveform.context), info.granule
        self._sessions = Sessions(path, device)
        self.device, self.provider = self._sessions.device, self._sessions.provider

    def prepare(self, length: int, batch: int) -> None:
        self._sessions.open(batch=1, pairs=2 * length, steps=length // FOLD)

    def separate(self, windows: Samples) -> Separation:
        return self.each_alone(windows)

    def separate_at(self, window: Samples, place: Place) -> Separation:
        length, options = window.shape[1], self.info.options
        session = self._sessions.open(batch=1, pairs=2 * length, steps=length // FOLD)

        def network(
            index: int, residual: Samples, features: Array, hidden: Array | None
        ) -> tuple[Array, Array, Array, Array]:
            if hidden is None:
                hidden = np.zeros((1, options["channels"], length // FOLD), np.float32)
            values = np.array(index, np.int64), interleaved(residual), features, hidden
            wave, image, gains, hidden = session.run(None, dict(zip(INPUTS, values, strict=True)))
            return as_complex(wave), as_complex(image), gains, hidden

        modem = self.waveform.modem(place.start, length, tapered=True)
        found = Separation(*detect(window, self.waveform, modem, network, options["passes"], NUMPY))
        return in_white_noise(window, found, self.waveform, place.start) or found
