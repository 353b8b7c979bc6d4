"""Takes an interferer out from around a wanted signal that is known only by its band.

Nothing is removed without evidence: an interferer that has been demodulated, one whose envelope is
constant once the wanted signal is out of it, or a burst across the band. All else passes as it is.
"""

from pathlib import Path
from typing import Any

import numpy as np

from rfsep.arrays import SILENT, Array, Samples, kurtosis, padded, percentile, power, squared
from rfsep.dsp.envelope import by_envelope
from rfsep.dsp.estimation import between_blocks
from rfsep.dsp.filters import moving_average
from rfsep.dsp.tones import tone
from rfsep.errors import RfsepError
from rfsep.interferers.base import LONGEST_MARGIN, Modulation
from rfsep.interferers.watch import Watch, watched
from rfsep.processes import helpers
from rfsep.separators.band_soi import BandSoi
from rfsep.separators.base import Place, Separation, Separator
from rfsep.separators.catalogue import GENERAL, model_path
from rfsep.separators.model_info import BAND_SOI
from rfsep.separators.onnx_model import open_model
from rfsep.separators.unrolled_model import BandSeparator
from rfsep.waveforms import FRAME
from rfsep.waveforms.band import Band

WINDOW = 2 * FRAME  # samples; much of an OFDM interferer's cost is the same at any length
LEVEL = 10.0  # the mixture's RMS as the interferer models see it: an SOI near 1 at -20 dB
BLOCK = 64  # samples to each decision
BURST, ENVELOPE, SCENE = 3, 33, 257  # blocks over which each is judged
OUTSIDE = 0.1  # of its power, that a signal must have beyond the band to be the interferer
CONSTANT = 1.2  # the kurtosis of a constant envelope 10 dB above the noise
LOUD = 4.0  # times the quiet level beyond the band, for a burst
SUDDEN = 3.0  # times the usual level of what is removed; it then needs that much more `OUTSIDE`
SLIGHT = 0.06  # of the wanted power: in the band, the network would err by more than it removes
SWAMPED = 0.97  # of white noise's share beyond the band; less, and the SOI may still be decodable
DECODED = 0.25  # of what disturbs the envelope in the band, that may be left after demodulation
CLEAR_UNDER_SOI = 0.15  # nats a symbol
CLEAR_IF_DENSE = 0.4


def _energies(samples: Array) -> Array:
    """Of each block."""
    rows = np.ascontiguousarray(padded(samples, BLOCK)).reshape(-1, BLOCK).view(samples.real.dtype)
    return np.asarray(np.einsum("ij,ij->i", rows, rows), float)


def _level(energies: Array, blocks: int) -> Array:
    return moving_average(energies, blocks, mode="reflect")


def _faded(is_chosen: Array, count: int) -> Array:
    return between_blocks(is_chosen.astype(float), BLOCK, count)


def _centred(samples: Samples, band: Band) -> tuple[Samples, Samples | np.float32]:
    """With the band at DC and at the models' level; and what undoes that."""
    scale = np.sqrt(_energies(samples).sum() / len(samples)) / LEVEL
    if not band.offset:
        return samples * np.float32(1 / scale), np.float32(scale)
    back = tone(band.offset, len(samples))
    return samples * np.float32(1 / scale) * back.conj(), back * np.float32(scale)


def _demodulated(
    structure: Modulation,
    band: Band,
    outside: float,
    window: Samples,
    before: Samples,
    after: Samples,
) -> Samples | None:
    """What to remove from the window; None if the interferer cannot be demodulated there."""
    mixture, back = _centred(np.concatenate([before, window, after]), band)
    if kurtosis(mixture) < 1.08:  # the network does that better
        return None
    soi = BandSoi(band, mixture)
    if power(soi.received) > (1 - outside) * LEVEL**2 or not (found := soi.demodulate(structure)):
        return None
    interferer, removed = found
    needed = CLEAR_IF_DENSE if interferer.is_dense else CLEAR_UNDER_SOI
    if not interferer.clarity_under_soi() > needed:
        return None

    def in_band(symbols: Samples, blocks: int) -> Array:
        energy = np.r_[0, np.cumsum(squared(symbols), dtype=float)] * band.basis.duration
        sums = np.interp(np.arange(0, len(mixture) + BLOCK, BLOCK), soi.modem.edges, energy)
        return moving_average(np.diff(sums), blocks, mode="reflect")

    inside, whole = in_band(soi.received - soi.kept, SCENE), _level(_energies(removed), SCENE)
    is_other = not outside or inside <= (1 - outside) * whole
    disturbance = in_band(soi.received - by_envelope(soi.received), ENVELOPE)
    is_decoded = in_band(soi.unexplained, ENVELOPE) < DECODED * disturbance
    if not (np.isfinite(removed).all() and (chosen := is_other & is_decoded).any()):
        return None
    removed = removed * back * _faded(chosen, len(mixture))
    return np.asarray(removed[len(before) :][: len(window)])


class Canceller(Separator):
    """Its estimate is the input less the interferer, at the input's own tuning and scale.

    A strongest signal that fits the band is taken for the wanted one, unless `stronger` says that
    the interferer is always the stronger.
    """

    thread_safe = one_by_one = sheds_to_input = True
    margin, batch = LONGEST_MARGIN, 2

    def __init__(
        self,
        band: Band,
        model: str | Path = GENERAL,
        stronger: bool = False,
        device: str = "auto",
    ) -> None:
        super().__init__(None)
        network = open_model(model_path(model, BAND_SOI), None, device)
        if not isinstance(network, BandSeparator):
            raise RfsepError(f"{model} is no model for a band; make one with rfsep train --soi REC")
        self.band, self._network, self._outside = band, network, 0 if stronger else OUTSIDE
        self.context, self.granule, self.files = network.context, network.granule, network.files
        self.device, self.provider = network.device, network.provider

    def suit(self, length: int, lone: bool) -> None:
        self._network.suit(length, lone=True)
        self.device, self.provider = self._network.device, self._network.provider

    def prepare(self, length: int, batch: int) -> None:
        self._network.prepare(length, batch)

    def observe(self, window: Samples, start: int, memory: Any) -> Watch:
        watch: Watch = memory or Watch()
        if power(window) < SILENT:
            return watch
        return watched(watch, _centred(window, self.band)[0], start, None)

    def separate(self, windows: Samples) -> Separation:
        rows = (self.separate_at(row[None], Place.frame(self, row)).estimate for row in windows)
        return Separation(np.concatenate([*rows]))

    def separate_at(self, window: Samples, place: Place) -> Separation:
        if power(window) < SILENT:
            return Separation(window)
        watch: Watch = place.memory or Watch()
        removed = None
        if isinstance(structure := watch.structure, Modulation):
            # The undecided ends must lie beyond the average that tests for decoding.
            margin = structure.margin + ENVELOPE * BLOCK // 2
            samples = window[0], *place.around(margin - self.context)
            removed = helpers.call(_demodulated, structure, self.band, self._outside, *samples)
        if removed is None:
            removed = self._by_network(window[0])
        return Separation(window - removed * (window != 0))

    def _by_network(self, window: Samples) -> Samples:
        mixture, back = _centred(window, self.band)
        outside = mixture - self.band.low_passed(mixture)
        whole, beyond = _energies(mixture), _energies(outside)
        brief = _level(beyond, BURST)
        is_burst = brief > LOUD * percentile(brief, 10)
        is_burst &= brief > SWAMPED * (1 - 1 / self.band.basis.duration) * _level(whole, BURST)
        is_wider = _level(beyond, SCENE) >= self._outside / 10 * _level(whole, SCENE)
        if not (is_burst.any() or is_wider.any()):
            return np.zeros_like(window)
        kept = self._network.in_band(mixture[None], Band(self.band.width))[0]
        chosen = is_burst | self._has_envelope(removed := mixture - kept, whole, beyond)
        chosen &= _level(_energies(removed - outside) - SLIGHT * _energies(kept), SCENE) > 0
        return np.asarray(removed * (back * _faded(chosen, len(window))))

    def _has_envelope(self, removed: Samples, whole: Array, outside: Array) -> Array:
        """Where `removed` has a constant envelope, and is not the wanted signal.

        That may have one too, and the network may take it: in an interferer's pauses, or for a
        moment when it is on top. The other two are the energies of the mixture and beyond the band.
        """
        taken, level, beyond = (
            _level(one, ENVELOPE) for one in (_energies(removed), whole, outside)
        )
        is_constant = BLOCK * _level(_energies(squared(removed)), ENVELOPE) < CONSTANT * taken**2
        shares = moving_average(np.stack([beyond, taken]) * is_constant, SCENE, mode="reflect")
        # An interferer that sets in makes the mixture louder, beyond the band too.
        sets_in = level > percentile(level, 25) + taken / 2
        sets_in &= beyond >= SUDDEN * self._outside * taken
        is_steady = taken < SUDDEN * percentile(taken, 25)
        return np.asarray(
            is_constant & (shares[0] >= self._outside * shares[1]) & (is_steady | sets_in)
        )
