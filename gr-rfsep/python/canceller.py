"""The canceller, as a block."""

from functools import partial
from pathlib import Path

from rfsep.separators import Separator, Stream
from rfsep.separators.canceller import WINDOW, Canceller
from rfsep.waveforms.band import Band

from .stream_block import StreamBlock


class canceller(StreamBlock):
    """Any samples in; the same less the interferer out, sample for sample, with their tags.

    The wanted signal lies within `bandwidth` around `offset`, both in Hz. Nothing need be
    synchronised. The optional second output is what was removed. A strongest signal that fits the
    band is left alone, unless `stronger`. `model` is one from `rfsep train --soi REC`. With `live`,
    windows that there is no time for pass as they came, tagged `shed` with their length.
    """

    def __init__(
        self,
        sample_rate: float,
        bandwidth: float,
        offset: float = 0.0,
        *,
        stronger: bool = False,
        model: str | Path = "general",
        live: bool = False,
        window: int = WINDOW,
        device: str = "auto",
        threads: int = 0,
    ) -> None:
        self._hertz, self._model = (bandwidth, offset, sample_rate), model
        self._canceller = partial(Canceller, stronger=stronger, device=device)
        make_stream = partial(Stream, window=window, live=live, threads=threads)
        super().__init__(model, self._for_model, ["soi", "interference"], make_stream)

    def _for_model(self, model: str | Path | Separator) -> Separator:
        opened = self._canceller(Band.in_hertz(*self._hertz), str(model))
        self._model = str(model)
        return opened

    def set_band(self, sample_rate: float, bandwidth: float, offset: float = 0.0) -> None:
        """Holds from the next window."""
        Band.in_hertz(bandwidth, offset, sample_rate)
        self._hertz = bandwidth, offset, sample_rate
        self.set_method(self._model)
