"""Joint detection where the SOI is known only by its band.

There are no symbols to decide. But most links keep their envelope steadier than noise's, so what
disturbs that envelope is likely to be left of the interferer.
"""

import numpy as np

from rfsep.arrays import Array, Samples, power, squared
from rfsep.detection.belief import Belief, Spectrogram
from rfsep.dsp.envelope import by_envelope
from rfsep.dsp.filters import moving_average
from rfsep.interferers.base import CLEAR, Interferer, Modulation
from rfsep.waveforms.band import Band

FIRST_SHARE = 0.08  # of the power in the band, that the SOI is taken for until it is measured
ABSORBED = 1.2  # an interferer's estimate takes in some of the SOI, so the rest understates it
FREQUENCIES = np.linspace(-0.5, 0.5, 513)
NEIGHBOURS = 256  # of the band's own samples, over which its level is taken
PROGRESS = 0.85  # the unexplained power must fall to this share in an update, for another
MOST_UPDATES = 8


class BandSoi:
    """A signal in a band at DC. Its attributes are at the band's own rate."""

    def __init__(self, band: Band, mixture: Samples) -> None:
        self._mixture, self.modem = mixture, band.basis.modem(0, len(mixture))
        self._shape = band.basis.spectrum(FREQUENCIES).astype(np.float32)
        self.received = self.kept = self.modem.demodulate(mixture)
        """The mixture, and that less the interferer's estimate."""
        self.unexplained = self.kept
        """What its envelope does not account for, of what is kept."""

    def demodulate(self, structure: Modulation) -> tuple[Interferer, Samples] | None:
        """The interferer and its estimate, unless it is not there."""
        mixture, shape = self._mixture, self._shape
        structure = structure.located(mixture)
        measured = structure.density_beside(mixture, FREQUENCIES)
        least = None if measured is None else measured.astype(np.float32) * shape / shape.max()
        first = FIRST_SHARE * power(self.received) * shape if least is None else least
        edge = FREQUENCIES[shape > 1e-3].max()
        interferer = structure.fit(mixture, Spectrogram.steady(first, FREQUENCIES), (-edge, edge))
        if interferer is None or not interferer.clarity > CLEAR:
            return None
        # The ends cannot be decided, and would hide any progress.
        skipped = min(int(self.modem.edges.searchsorted(structure.margin)), len(self.kept) // 3)
        inner, before = slice(skipped, len(self.kept) - skipped), np.inf
        for updates in range(MOST_UPDATES + 1):
            estimate = interferer.estimate()
            self.kept = self.received - self.modem.demodulate(estimate)
            self.unexplained = self.kept - by_envelope(self.kept)
            left = power(self.unexplained[inner])
            if updates == MOST_UPDATES or left > PROGRESS * before:
                break
            belief, before = self._belief(least), left
            interferer.refine(mixture - belief.mean, belief.variance)
        return interferer, estimate

    def _belief(self, least: Array | None) -> Belief:
        """The SOI's density is at `least` that, if it could be measured beside the interferer."""
        some = slice(None, None, NEIGHBOURS // 4)
        energies = squared(np.stack([self.kept, self.unexplained]))
        whole, left = abs(moving_average(energies, NEIGHBOURS, mode="reflect")[:, some, None])
        values = np.float32(ABSORBED) * left * self._shape
        if least is not None:
            values = np.maximum(values, least * (left / (whole + 1e-20)))
        variance = Spectrogram(values, self.modem.edges[:-1][some], FREQUENCIES)
        return Belief(self.modem.modulate(self.kept - self.unexplained), variance)
