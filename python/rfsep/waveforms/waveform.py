"""A signal of interest: a constellation and the pulses that carry its symbols."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rfsep.arrays import (
    NUMPY,
    Array,
    Backend,
    Bits,
    Floats,
    Samples,
    Tensor,
    as_complex,
    interleaved,
    padded,
    real_matrix,
    side_by_side,
)
from rfsep.errors import RfsepError
from rfsep.waveforms.constellation import Constellation

FRAME = 40_960
"""Samples in one frame of the RF Challenge, and in a separator's window."""


@dataclass(frozen=True, eq=False)
class Waveform:
    """s[n] = sum over periods t and carriers k of x[t, k] pulses[k, n - t * period + lead].

    `pulses` and `filters` are complex, `[carriers, taps]`, and begin `lead` samples before their
    period. Correlating with `filters` returns the symbols at unit gain. So does correlating with
    `tapered_filters`, where a waveform has them: they let less of an interferer leak from one
    carrier to the next, and the separators use them.

    The methods take arrays whose last axis is time, with silence beyond the ends.
    """

    name: str
    constellation: Constellation
    period: int
    lead: int
    pulses: Array
    filters: Array
    tapered_filters: Array | None = None

    @property
    def carriers(self) -> int:
        return len(self.pulses)

    @property
    def bits_per_symbol(self) -> int:
        return 2 * self.constellation.bits_per_axis

    @property
    def bits_per_period(self) -> int:
        return self.carriers * self.bits_per_symbol

    @cached_property
    def power(self) -> float:
        return float(np.sum(abs(self.pulses) ** 2)) / self.period

    @property
    def fft_size(self) -> int:
        """With several carriers, the period less its cyclic prefix."""
        return int(np.count_nonzero(self.filters[0]))

    @cached_property
    def carrier_frequencies(self) -> Array:
        """Cycles a sample."""
        steps = np.sum(self.pulses[:, 1:] * self.pulses[:, :-1].conj(), 1)
        return np.asarray(np.angle(steps) / (2 * np.pi))

    @cached_property
    def modem(self) -> "Modem":
        return Modem(self, NUMPY)

    @property
    def context(self) -> int:
        """Whole periods to each side that a symbol, and the noise estimate around it, depend on."""
        return self.modem.reach + (8 * self.period if self.carriers == 1 else 0)

    def bit_count(self, samples: int) -> int:
        """Bits in the whole periods of this many samples."""
        return samples // self.period * self.bits_per_period

    def matrix(self, shapes: Array, periods: range, samples: range) -> Array:
        """`pulses` or `filters` laid out in time: a row for each symbol of `periods`."""
        tap = np.array(samples) - self.period * np.array(periods)[:, None] + self.lead
        inside = (tap >= 0) & (tap < shapes.shape[1])
        laid_out: Array = shapes[:, np.where(inside, tap, 0)] * inside
        return laid_out.swapaxes(0, 1).reshape(-1, len(samples))

    def modulate(self, bits: Array) -> Samples:
        """`period` samples for each `bits_per_period` bits."""
        if bits.shape[-1] % self.bits_per_period:
            raise RfsepError(
                f"{self.name} takes bits in groups of {self.bits_per_period}, "
                f"which {bits.shape[-1]} is not a multiple of"
            )
        signs = 1 - 2 * _rows(bits).astype(np.float32)
        symbols = self.constellation.map(signs)
        count = bits.shape[-1] // self.bits_per_period * self.period
        samples = self.modem.modulate(padded(symbols, 2 * self.modem.symbols_per_step))
        return as_complex(samples[:, : 2 * count]).reshape(*bits.shape[:-1], count)

    def matched_filter(self, samples: Array) -> Samples:
        """The symbols of each whole period."""
        count = samples.shape[-1] // self.period * self.carriers
        symbols = self.modem.demodulate(padded(interleaved(_rows(samples)), 2 * self.modem.step))
        return as_complex(symbols[:, : 2 * count]).reshape(*samples.shape[:-1], count)

    def decide(self, symbols: Array) -> Bits:
        """The bits of the nearest constellation points."""
        margins: Array = self.constellation.margins(interleaved(_rows(symbols)), NUMPY)
        return (margins > 0).view(np.uint8).reshape(*symbols.shape[:-1], margins.shape[-1])

    def llr(self, symbols: Array, variance: float | Array) -> Floats:
        """Bit LLRs, positive for 1, given the noise variance of all symbols or of each."""
        each = _rows(np.broadcast_to(np.asarray(variance, np.float32), symbols.shape))
        llr: Floats = self.constellation.llr(interleaved(_rows(symbols)), each.repeat(2, -1), NUMPY)
        return llr.reshape(*symbols.shape[:-1], llr.shape[-1])


class Modem:
    """A waveform's modulator and demodulator as one matrix product each.

    Arrays are interleaved reals and hold whole steps. A step is several periods where those are
    short, because narrow products are slow.
    """

    def __init__(self, waveform: Waveform, backend: Backend, filters: Array | None = None) -> None:
        periods = max(1, 64 // waveform.period)
        self.step = periods * waveform.period
        self.symbols_per_step = periods * waveform.carriers
        overhang = max(waveform.lead, waveform.pulses.shape[1] - waveform.lead - waveform.period)
        self._near = near = -(-overhang // self.step)
        self.reach = near * self.step
        """Samples by which a step's pulses spread into its neighbours."""
        self._backend = backend
        transmit = waveform.matrix(
            waveform.pulses, range(-near * periods, (near + 1) * periods), range(self.step)
        )
        receive = waveform.matrix(
            waveform.filters if filters is None else filters,
            range(periods),
            range(-self.reach, self.step + self.reach),
        )
        self._transmit = backend.constant(real_matrix(transmit))
        self._receive = backend.constant(side_by_side(real_matrix(receive.conj().T), near))

    def modulate(self, symbols: Tensor) -> Tensor:
        step = 2 * self.symbols_per_step
        frames = self._backend.frames(symbols, step, self._near * step)
        return (frames @ self._transmit).reshape(symbols.shape[0], -1)

    def demodulate(self, samples: Tensor) -> Tensor:
        return self._backend.filtered(samples, self._receive, 2 * self.step, self._near)


def _rows(array: Array) -> Array:
    return array.reshape(int(np.prod(array.shape[:-1])), array.shape[-1])
