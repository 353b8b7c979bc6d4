"""A signal of interest, as a description; and the modem that follows from it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from rfsep.arrays import NUMPY, Array, Bits, Floats, Samples, interleaved
from rfsep.errors import RfsepError
from rfsep.waveforms.constellation import Constellation
from rfsep.waveforms.differential import Differential

FRAME = 40_960
"""Samples in one frame of the RF Challenge, and in a separator's window."""


class Modem(ABC):
    """Symbols to samples and back, for `count` samples of a stream from sample `start` on.

    It has the symbols of every period that those samples touch, in the order of their bits.
    Arrays have time along their last axis, and silence beyond their ends.
    """

    weights: float | Array
    """What `demodulate` multiplies the samples by, before it correlates."""

    def __init__(self, waveform: "Waveform", start: int, count: int) -> None:
        self.count, first = count, waveform.periods(start)
        self.periods = math.ceil((start + count) / waveform.exact_duration) - first
        self.symbol_count = self.periods * waveform.carriers
        self.whole = (waveform.periods(start + count) - first) * waveform.carriers
        """How many of the symbols end within the samples."""
        self.edges = float(first * waveform.exact_duration - start) + waveform.duration * np.arange(
            self.periods + 1.0
        )
        """Of the periods, in samples from `start`."""

    @abstractmethod
    def modulate(self, symbols: Array) -> Samples: ...

    @abstractmethod
    def correlate(self, samples: Array) -> Samples:
        """The adjoint of `modulate`."""

    def demodulate(self, samples: Array) -> Samples:
        """The symbols, at unit gain."""
        if isinstance(self.weights, float):
            return self.correlate(samples) * np.float32(self.weights)
        return self.correlate(samples * self.weights)


@dataclass(frozen=True)
class Waveform(ABC):
    """Period t lasts from sample t * duration to the next, and carries `carriers` symbols.

    Two waveforms are equal if they send the same samples, whatever their names. `str` gives the
    description that `get_waveform` takes. Methods take arrays whose last axis is time.
    """

    constellation: Constellation
    differential: Differential | None = field(default=None, kw_only=True)
    alias: str = field(default="", compare=False, kw_only=True)

    @property
    @abstractmethod
    def duration(self) -> float:
        """Of a period, in samples."""

    @property
    @abstractmethod
    def carriers(self) -> int: ...

    @property
    @abstractmethod
    def power(self) -> float: ...

    @property
    @abstractmethod
    def reach(self) -> int:
        """Samples by which a period's pulses spread into its neighbours."""

    @property
    @abstractmethod
    def noise_gain(self) -> float:
        """The variance of a demodulated symbol in white noise of unit power."""

    @abstractmethod
    def modem(self, start: int, count: int, tapered: bool = False) -> Modem:
        """A `tapered` one lets less of an interferer leak from one carrier to the next."""

    @abstractmethod
    def spectrum(self, frequencies: Array) -> Array:
        """The power spectral density, at frequencies in cycles a sample."""

    def __str__(self) -> str:
        from rfsep.waveforms.descriptions import describe

        return describe(self)

    @property
    def name(self) -> str:
        return self.alias or str(self)

    @property
    def coherent(self) -> "Waveform":
        """Without its differential code, which separators need not know of."""
        return replace(self, differential=None, alias="") if self.differential else self

    @cached_property
    def exact_duration(self) -> Fraction:
        """As it was typed: 6.4 is 32 / 5."""
        return Fraction(repr(self.duration))

    @property
    def is_periodic(self) -> bool:
        """Whether a period is a whole number of samples."""
        return self.exact_duration.denominator == 1

    @property
    def period(self) -> int:
        """The duration, for whatever cannot do with a fraction."""
        if not self.is_periodic:
            raise RfsepError(f"this needs a whole number of samples a symbol, which {self} lacks")
        return int(self.duration)

    @property
    def symbol_length(self) -> float:
        """Samples to each symbol, which is also about the inverse of the bandwidth."""
        return self.duration / self.carriers

    @property
    def bits_per_symbol(self) -> int:
        return self.constellation.bits_per_symbol

    @property
    def bits_per_period(self) -> int:
        return self.carriers * self.bits_per_symbol

    @property
    def context(self) -> int:
        """Samples to each side that a symbol, and the noise estimate around it, depend on."""
        neighbours = 8 if self.carriers == 1 else 0
        return self.reach + math.ceil((neighbours + bool(self.differential)) * self.duration)

    def periods(self, samples: int, frame: int = 0) -> int:
        """Those that end within this many samples, of a stream or of frames that stand alone."""
        if frame:
            return samples // frame * self.periods(frame) + self.periods(samples % frame)
        return samples * self.exact_duration.denominator // self.exact_duration.numerator

    def bit_count(self, samples: int, frame: int = 0) -> int:
        return self.periods(samples, frame) * self.bits_per_period

    def sample_count(self, bits: int, frame: int = 0) -> int:
        """The fewest samples that hold the whole periods among this many bits."""
        if frame:
            frames, rest = divmod(bits, self.bit_count(frame))
            return frames * frame + self.sample_count(rest)
        return math.ceil(bits // self.bits_per_period * self.exact_duration)

    def labels(self, bits: Array, before: int | None = None) -> Array:
        """Those of the points that carry these bits. `before` is the last one sent, if any."""
        if bits.shape[-1] % self.bits_per_period:
            raise RfsepError(
                f"{self.name} takes bits in groups of {self.bits_per_period}, "
                f"which {bits.shape[-1]} is not a multiple of"
            )
        data = self.constellation.labels(bits)
        return self.differential.encode(data, before) if self.differential else data

    def shape(self, symbols: Array, start: int, count: int) -> Samples:
        """`count` samples from `start` on, given the symbols from that sample's period on."""
        modem = self.modem(start, count)
        full = np.zeros((*symbols.shape[:-1], modem.symbol_count), np.complex64)
        full[..., : symbols.shape[-1]] = symbols[..., : modem.symbol_count]
        return modem.modulate(full)

    def modulate(self, bits: Array) -> Samples:
        symbols = self.constellation.values.take(self.labels(bits))
        return self.shape(symbols, 0, self.sample_count(bits.shape[-1]))

    def matched_filter(self, samples: Array, start: int = 0) -> Samples:
        """The symbols of each period that ends within the samples, which begin at `start`."""
        modem = self.modem(start, samples.shape[-1])
        return modem.demodulate(samples)[..., : modem.whole]

    def decide(self, symbols: Array) -> Bits:
        """The bits of the nearest constellation points."""
        bits = self.constellation.decide(interleaved(_rows(symbols)))
        if self.differential:
            bits = (self.decoded(8 * bits.astype(np.float32) - 4) > 0).view(np.uint8)
        return bits.reshape(*symbols.shape[:-1], bits.shape[-1])

    def llr(self, symbols: Array, variance: float | Array) -> Floats:
        """Bit LLRs, positive for 1, given the noise variance of all symbols or of each."""
        each = _rows(np.broadcast_to(np.asarray(variance, np.float32), symbols.shape))
        llr = self.constellation.llr(interleaved(_rows(symbols)), each.repeat(2, -1), NUMPY)
        return self.decoded(llr).reshape(*symbols.shape[:-1], llr.shape[-1])

    def decoded(self, llr: Floats) -> Floats:
        """The data's LLRs from those of the points' labels, `[batch, bits]`."""
        if self.differential and llr.size:
            return self.differential.decode(llr, self.constellation)
        return llr


def _rows(array: Array) -> Array:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
