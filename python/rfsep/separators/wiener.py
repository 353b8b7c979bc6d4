"""LMMSE for an SOI that is known only from a recording: a gain for each frequency."""

import numpy as np
from scipy import fft, signal

from rfsep.arrays import Samples
from rfsep.recordings import Recording
from rfsep.separators.base import Separation, Separator
from rfsep.separators.covariance import spectrum
from rfsep.separators.lmmse import interference_power

BINS = 512
WINDOW = signal.get_window("blackmanharris", BINS)


class Wiener(Separator):
    """S / (S + B). Without a recording of the interferer, S + B is the mixture's spectrum."""

    context, granule, thread_safe = BINS, BINS, True

    def __init__(self, soi: Recording, interference: Recording | None) -> None:
        super().__init__(None)
        self.files = interference.files if interference else ()
        self._soi = spectrum(soi, BINS)
        self._interference = None if interference is None else spectrum(interference, BINS)

    def separate(self, windows: Samples) -> Separation:
        if self._interference is None:
            total = signal.welch(windows, window=WINDOW, detrend=False, return_onesided=False)[1]
        else:
            levels = [interference_power(window, 1.0) for window in windows]
            total = self._soi + np.outer(levels, self._interference)
        taps = fft.fftshift(fft.ifft(self._soi / np.maximum(total, self._soi)), -1) * WINDOW
        full = signal.fftconvolve(windows, taps.astype(np.complex64), axes=1)
        return Separation(full[:, BINS // 2 : BINS // 2 + windows.shape[1]])
