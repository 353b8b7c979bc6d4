"""An OFDM modem whose symbols may each start at any time."""

import numpy as np

from rfsep.arrays import NUMPY, Array, Samples
from rfsep.dsp import fourier, kernels
from rfsep.dsp.lattice import Lattice


def ramps(delays: Array, carriers: range, size: int, gains: Array | float = 1.0) -> Samples:
    """gains[i] exp(2j pi k delays[i] / size), for each symbol i and subcarrier k."""
    out, each = np.empty((len(delays), len(carriers)), np.complex64), np.empty(len(delays), "F")
    each[:] = gains
    slopes = np.divide(delays, size, dtype=float)
    kernels.call("ramps", slopes, each, len(delays), carriers.start, len(carriers), out)
    return out


class SymbolGrid:
    """Symbols of `size` samples of a lattice, with phase zero at `starts`.

    Each sounds from `begins` to `ends`. All three are in input samples. The FFT's window is
    `early` lattice samples into the prefix, and fades in over `taper` more.
    """

    def __init__(
        self,
        lattice: Lattice,
        size: int,
        carriers: range,
        starts: Array,
        early: int,
        taper: int = 0,
    ) -> None:
        self._lattice, self.size, self.carriers, self._taper = lattice, size, carriers, taper
        self.numbers = np.arange(carriers.start, carriers.stop)
        self._bins = self.numbers % size
        self._windows = np.rint(self.position(starts)).astype(int) - early
        self.retime(starts)

    def position(self, times: Array) -> Array:
        return np.asarray((times - self._lattice.origin) / self._lattice.step)

    def retime(self, starts: Array, gains: Array | float = 1.0) -> None:
        """`gains` is what each symbol is received with."""
        self._delays, self._gains = self._windows - self.position(starts), np.asarray(gains)
        self._sending: Samples | None = None
        self._receiving: Samples | None = None

    def spectra(self, samples: Samples) -> Samples:
        """Before `aligned`, so that the timing can change without another FFT."""
        taper, size = self._taper, self.size
        wide = NUMPY.pad(samples, 2 * size, 2 * size)
        rows = np.lib.stride_tricks.sliding_window_view(wide, size + taper)[
            self._windows + 2 * size - taper
        ]
        if taper:  # half of each from the prefix and its copy, with soft edges
            ramp = np.minimum(np.arange(taper) + 0.5, np.arange(taper)[::-1] + 0.5) / max(
                taper / 4, 1
            )
            share = (
                np.where(np.arange(taper) < taper / 2, ramp.clip(max=1), 2 - ramp.clip(max=1)) / 2
            )
            rows[:, size:] += (rows[:, :taper] - rows[:, size:]) * share.astype(np.float32)
        return np.asarray(fourier.fft(rows[:, taper:], norm="ortho").take(self._bins, 1))

    def aligned(self, spectra: Samples) -> Samples:
        if self._receiving is None:
            self._receiving = ramps(-self._delays, self.carriers, self.size, 1 / self._gains)
        return np.asarray(spectra * self._receiving)

    def lay_out(self, begins: Array, ends: Array) -> None:
        """Say when each symbol sounds. An edge within a sample shares that sample out."""
        count, size = self._lattice.size, self.size
        edges = self.position(np.stack([begins, ends], 1) - 0.5).clip(0, count - 1)
        whole = np.ceil(edges).astype(int)
        lengths = np.diff(np.maximum.accumulate(whole.ravel()), prepend=0, append=count)
        symbol = np.arange(len(edges))
        offsets = np.zeros((2, len(lengths)), np.int32)
        offsets[0, 1::2], offsets[1, 1::2] = self._windows, size * symbol + 1
        window, first = offsets.repeat(lengths, 1)
        self.covered = first > 0
        self._sources = ((np.arange(count, dtype=np.int32) - window) % size + first) * self.covered
        nearest = np.rint(edges).astype(int)
        self._edges = nearest.ravel()
        self._edge_sources = (
            (nearest - self._windows[:, None]) % size + size * symbol[:, None] + 1
        ).ravel()
        self._edge_weights = ((nearest + 0.5 - edges - (nearest >= edges)) * [1, -1]).ravel()

    def modulate(self, elements: Array) -> Samples:
        if self._sending is None:
            self._sending = ramps(self._delays, self.carriers, self.size, self._gains)
        spectra = np.zeros((len(elements), self.size), np.complex64)
        spectra[:, self._bins] = elements * self._sending
        bodies = NUMPY.pad(fourier.ifft(spectra, norm="ortho").ravel(), 1, 0)
        samples = bodies.take(self._sources)
        np.add.at(samples, self._edges, bodies[self._edge_sources] * self._edge_weights)
        return np.asarray(samples)
