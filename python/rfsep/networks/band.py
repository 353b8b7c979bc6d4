"""The canceller's network: the unrolled detector's, for an SOI that is known only by its band."""

import torch
from torch import Tensor

from rfsep.networks.backend import torch_backend
from rfsep.networks.modems import differentiable
from rfsep.networks.unrolled import Passes
from rfsep.separators.band_passes import SCALE, START, estimates, levelled
from rfsep.waveforms.band import Band


class BandNetwork(Passes):
    """Mixture, `[batch, N, 2]`, to the SOI estimate in that shape."""

    def __init__(
        self, channels: int = 48, passes: int = 5, width: float = 0.125, offset: float = 0.0
    ) -> None:
        """The band, in cycles a sample, is the one that serves where none is given."""
        super().__init__(channels, passes, START, SCALE)
        self.use(Band(width, offset))

    def use(self, band: Band) -> None:
        self._band = band
        self.options |= vars(band)

    def forward(self, mixture: Tensor, band: Band | None = None) -> tuple[Tensor]:
        network, band = self.as_function(mixture.device.type), band or self._band
        backend = torch_backend(mixture.device)
        with torch.autocast(mixture.device.type, enabled=False):
            mixture, back = levelled(torch.view_as_complex(mixture), band, backend)
            *_, estimate = estimates(
                mixture,
                band,
                network,
                self.passes,
                backend,
                lambda modem: differentiable(modem, band.basis, mixture.device),
            )
        return (torch.view_as_real(estimate * back),)
