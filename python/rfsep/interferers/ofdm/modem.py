"""An OFDM modem whose symbols may each start at any time."""

import numpy as np

from rfsep.arrays import NUMPY, Array, Floats, Samples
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
        # Subcarriers below and above the FFT's wrap: where each part is in a row, and in the bins.
        first = carriers.start % size
        below = min(size - first, len(carriers))
        self._halves = (
            (slice(below), slice(first, first + below)),
            (slice(below, None), slice(len(carriers) - below)),
        )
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
        spectra = fourier.fft(rows[:, taper:], norm="ortho")
        return np.concatenate([spectra[:, bins] for _, bins in self._halves], 1)

    def aligned(self, spectra: Samples) -> Samples:
        if self._receiving is None:
            self._receiving = ramps(-self._delays, self.carriers, self.size, 1 / self._gains)
        return np.asarray(spectra * self._receiving)

    def lay_out(self, begins: Array, ends: Array) -> None:
        """Say when each symbol sounds."""
        self._edges = self.position(np.stack([begins, ends], 1) - 0.5).clip(
            0, self._lattice.size - 1
        )

    def covered(self) -> Floats:
        """1 for each sample in which a symbol sounds, and 0 for the others."""
        edges = np.maximum.accumulate(np.ceil(self._edges).astype(int).ravel())
        lengths = np.diff(edges, prepend=0, append=self._lattice.size)
        return (np.arange(len(lengths)) % 2).astype(np.float32).repeat(lengths)

    def modulate(self, elements: Array) -> Samples:
        if self._sending is None:
            self._sending = ramps(self._delays, self.carriers, self.size, self._gains)
        spectra = np.zeros((len(elements), self.size), np.complex64)
        for columns, bins in self._halves:
            np.multiply(elements[:, columns], self._sending[:, columns], spectra[:, bins])
        bodies, out = fourier.ifft(spectra, norm="ortho"), np.empty(self._lattice.size, "F")
        layout = *bodies.shape, self._windows, self._edges
        kernels.call("lay_out_symbols", bodies, *layout, out, len(out))
        return out
