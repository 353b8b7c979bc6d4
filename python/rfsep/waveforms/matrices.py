"""A waveform with a whole number of samples to a period, as matrices, which ONNX can hold."""

from functools import lru_cache

import numpy as np

from rfsep.arrays import Array, Backend, Tensor, real_matrix, side_by_side
from rfsep.waveforms.waveform import Waveform


@lru_cache(16)
class Pulses:
    """s[n] = sum over periods t and carriers k of x[t, k] pulses[k, n - t * period + lead].

    All are complex, `[carriers, taps]`, and begin `lead` samples before their period. Correlating
    with `filters` or `tapered_filters` returns the symbols at unit gain.
    """

    def __init__(self, waveform: Waveform) -> None:
        self._period, carriers = waveform.period, waveform.carriers
        near = -(-waveform.reach // self._period)
        plain, tapered = (
            waveform.modem(0, (2 * near + 1) * self._period, t) for t in (False, True)
        )
        pulses = plain.modulate(np.eye(carriers, plain.symbol_count, near * carriers))
        first, last = np.flatnonzero(pulses[0])[[0, -1]]
        self.lead = int(near * self._period - first)
        self.pulses, self.filters, self.tapered_filters = (
            (pulses * weights)[:, first : last + 1].astype(complex)
            for weights in (1, plain.weights, tapered.weights)
        )
        self.fft_size = int(np.count_nonzero(self.filters[0]))
        """With several carriers, the period less its cyclic prefix."""

    def matrix(self, shapes: Array, periods: range, samples: range) -> Array:
        """`pulses` or `filters` laid out in time: a row for each symbol of `periods`."""
        tap = np.array(samples) - self._period * np.array(periods)[:, None] + self.lead
        inside = (tap >= 0) & (tap < shapes.shape[1])
        laid_out: Array = shapes[:, np.where(inside, tap, 0)] * inside
        return laid_out.swapaxes(0, 1).reshape(-1, len(samples))


class MatrixModem:
    """The modulator and the tapered demodulator, as one matrix product each.

    Arrays are interleaved reals and hold whole steps. A step is several periods where those are
    short, because narrow products are slow.
    """

    def __init__(self, waveform: Waveform, backend: Backend) -> None:
        periods, shapes = max(1, 64 // waveform.period), Pulses(waveform)
        self.step = periods * waveform.period
        self.symbols_per_step = periods * waveform.carriers
        overhang = max(shapes.lead, shapes.pulses.shape[1] - shapes.lead - waveform.period)
        self._near = near = -(-overhang // self.step)
        self.reach = near * self.step
        """Samples by which a step's pulses spread into its neighbours."""
        self._backend = backend
        transmit = shapes.matrix(
            shapes.pulses, range(-near * periods, (near + 1) * periods), range(self.step)
        )
        receive = shapes.matrix(
            shapes.tapered_filters, range(periods), range(-self.reach, self.step + self.reach)
        )
        self._transmit = backend.constant(real_matrix(transmit))
        self._receive = backend.constant(side_by_side(real_matrix(receive.conj().T), near))

    def modulate(self, symbols: Tensor) -> Tensor:
        step = 2 * self.symbols_per_step
        frames = self._backend.frames(symbols, step, self._near * step)
        return (frames @ self._transmit).reshape(symbols.shape[0], -1)

    def demodulate(self, samples: Tensor) -> Tensor:
        return self._backend.filtered(samples, self._receive, 2 * self.step, self._near)
