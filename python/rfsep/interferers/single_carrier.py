"""A single-carrier interferer: PSK, offset and pi/4 QPSK, APSK or QAM, with any pulse.

Offset QPSK is BPSK at the bit rate that turns a quarter each bit, and pi/4-QPSK is QPSK that
turns an eighth. A steady turn is a carrier offset, so neither needs a model of its own.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft, ndimage

from rfsep.arrays import NUMPY, Array, Floats, Samples, decibels, percentile, power, squared
from rfsep.detection.belief import Belief, Spectrogram, frame_axes
from rfsep.detection.decisions import soft_decisions
from rfsep.detection.sequence import PulseTrain, PulseTrainModel
from rfsep.detection.turbo import TurboEqualiser
from rfsep.dsp import fourier
from rfsep.dsp.estimation import Response, between_blocks, block_sums, slow_ratio
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import SHARP, SHARP_PASSBAND, Lattice, zeros_for
from rfsep.dsp.stft import frame_means
from rfsep.dsp.tones import phasor, tone
from rfsep.interferers.base import LEAST_NOISE, Interferer, Modulation, unexplained
from rfsep.interferers.carrier_blind import (
    BLOCK,
    BlindEqualiser,
    Equalised,
    carrier_phase,
    correlation,
    phase_of,
)
from rfsep.interferers.harmonics import QAM64
from rfsep.interferers.stations import DECIDED, Station, with_other_stations
from rfsep.waveforms.constellation import BPSK, PSK8, QAM16, QPSK, Constellation

HOP = 16  # symbols, of the STFT
PULSE_REACH = 24  # symbols to each side, echoes included
MODEL_ERROR = 3e-4  # of the peak density: no frequency is trusted to be cleaner than this
SEARCH_REACH = 14  # symbols
STRETCH, ISLAND = 61, 501  # symbols: to measure clarity over, and for a clear stretch to count
PLAIN = 0.3  # the clarity of the better stretches, from which worse ones can be told from chance
TONES = 0.6  # the correlation of symbols that are only samples of a few tones
FIRST_SNR = 20  # at which the blindly equalised symbols are decided
CARRIER_DRIFT = 0.01  # cycles a symbol by which the carrier may have moved since it was found

_RINGS = np.r_[
    np.exp(0.5j * np.pi * (np.arange(4) + 0.5)),
    2.75 * np.exp(1j * np.pi / 6 * (np.arange(12) + 0.5)),
]
APSK16 = Constellation(tuple((_RINGS / np.sqrt(np.mean(abs(_RINGS) ** 2))).tolist()))
COMPLEX = {"QPSK": QPSK, "8-PSK": PSK8, "16-QAM": QAM16, "16-APSK": APSK16, "64-QAM": QAM64}
CONSTELLATIONS = {"BPSK": BPSK, "offset QPSK": BPSK, **COMPLEX}


@dataclass(frozen=True)
class CarrierStructure(Modulation):
    sps: float
    """Samples to a symbol, or to a bit of offset QPSK."""
    carrier: float
    """The frequency at which its symbols stand still."""
    constellation: str
    edge: float
    """Of its band, from that frequency, in cycles a symbol."""
    restarts: bool = False
    """Whether stretches with another timing get models of their own."""

    @property
    def aliases(self) -> int:
        """Samples a symbol that cover its band."""
        return min(max(math.ceil(self.edge / SHARP_PASSBAND), 2), 8)

    @property
    def period(self) -> float:
        return self.sps * (2 if self.constellation == "offset QPSK" else 1)

    @property
    def margin(self) -> int:
        return math.ceil(PULSE_REACH * self.sps)

    def lattice(self, count: int) -> Lattice:
        zeros = zeros_for(self.edge / self.aliases)
        return Lattice(count, self.sps / self.aliases, self.carrier, zeros=zeros)

    def fit(
        self, observed: Samples, noise: Spectrogram, band: tuple[float, float]
    ) -> Interferer | None:
        if len(observed) < 8 * self.margin or not observed.any():
            return None
        station = partial(CarrierInterferer, self, noise=noise)
        first = station(observed)
        return with_other_stations(first, observed, station) if self.restarts else first

    def is_present(self, samples: Samples) -> bool:
        if self.constellation in COMPLEX:  # its envelope dips between symbols
            feature, frequency = squared(samples), 1 / self.sps
        else:
            feature, frequency = samples * samples, 2 * self.carrier
        blocks = block_sums((feature - feature.mean()) * tone(-frequency, len(samples)), 64)
        lines = squared(fft.fft(blocks.astype(complex)))  # these fourth powers overflow float32
        near = max(len(lines) // 32, 1)
        return bool(max(lines[:near].max(), lines[-near:].max()) > 12 * percentile(lines))

    def describe(self, constellation: str) -> str:
        return f"{constellation} at {self.period:.3g} samples a symbol"


def advantage(
    symbols: Samples, constellation: Constellation, weights: Array
) -> tuple[float, float]:
    """Nats by which each symbol, at unit power, is likelier than a Gaussian one; and the noise."""
    real = constellation is BPSK
    half = 0.5 if real else 1.0
    chosen = slice(None, None, len(symbols) // 1500 + 1)
    symbols, weights = symbols[chosen], weights[chosen] / weights[chosen].sum()
    noise, gain = 0.05, 1.0
    for _ in range(4):
        distances = squared(symbols - gain * constellation.values[:, None])
        least = distances.min(0)
        likelihoods = np.exp(np.maximum((least - distances) * (half / noise), -30))
        total = likelihoods.sum(0)
        fit = (
            np.log(total / len(distances)) - half * (least / noise + np.log(noise) - 1)
        ) @ weights
        noise = float(np.clip((likelihoods * distances).sum(0) / total @ weights, 1e-4, 0.9))
        gain = (1 - noise) ** 0.5
    return float(fit), noise


class CarrierInterferer(Station, PulseTrainModel):
    """lattice[m] = gain[m] * sum over k of level[k] x[k] pulse[m - k * aliases] + noise."""

    def __init__(self, structure: CarrierStructure, observed: Samples, noise: Spectrogram) -> None:
        self._structure, aliases = structure, structure.aliases
        self._aliases = aliases
        self._lattice = structure.lattice(len(observed))
        self.constellation = structure.constellation
        self._points = CONSTELLATIONS[structure.constellation]
        self.is_dense = self._points is QAM64
        samples = self._lattice.take(observed)
        self._count = -(-len(samples) // aliases)
        self._bins = aliases * fourier.fast_size(self._count + PULSE_REACH)
        self._pulse = Response(self._bins, PULSE_REACH * aliases)
        self._axes = frame_axes(self._lattice, aliases * HOP)
        self._turbo = turbo = TurboEqualiser(self._points, self._count, aliases, HOP)

        equalised, cycles = (self._acquire_real if self._points is BPSK else self._acquire)(samples)
        self._drift = float(cycles[-1] - cycles[0]) / len(observed)  # from the structure's carrier
        self._rotation = phasor(between_blocks(cycles, aliases, len(samples)))
        self._level = equalised.level / np.sqrt(np.mean(equalised.level**2))
        self.clarity, scatter = advantage(equalised.symbols, self._points, self._level**2)
        self.clarity *= correlation(equalised.symbols) < TONES
        self.snr_db = decibels((1 - scatter) / scatter)
        start = np.full(self._count, scatter / (1 - scatter), np.float32)
        decided = soft_decisions(
            self._points,
            equalised.symbols * np.float32((1 - scatter) ** -0.5),
            start,
            lambda values: moving_average(values, 41),
            self._points is BPSK,
        )
        self._floor = np.full(2 * aliases * HOP, 3e-3 * squared(samples).mean() + LEAST_NOISE, "f")
        self._learn(samples, noise.at(*self._axes), decided.mean, decided.variance, rounds=3)
        turbo.posterior_mean, self._length = decided.mean, len(observed)
        errors = moving_average(
            squared(equalised.symbols - decided.mean) + decided.variance, STRETCH
        )
        self._clear_symbols = -np.log(len(self._points.values) * abs(errors) + np.float32(1e-3))
        """The clarity around each symbol, roughly."""
        self._sent = self._spectrum(turbo.mean)

    def _acquire(self, samples: Samples) -> tuple[Equalised, Array]:
        equaliser, points = BlindEqualiser(samples, self._aliases), self._points
        equalised = equaliser.constant_modulus()
        cycles = phase_of(equalised, points, CARRIER_DRIFT * points.symmetry)
        chosen = equaliser.chosen
        turn = phasor(cycles[chosen])
        precision = np.full(len(turn), FIRST_SNR, np.float32)
        for _ in range(2):
            turned = equalised.symbols[chosen] * turn.conj()
            decided = points.moments(points.posterior(turned * precision, precision, NUMPY), NUMPY)
            equalised = equaliser.directed(decided[0] * equalised.level[chosen] * turn)
        cycles = phase_of(equalised, points, CARRIER_DRIFT * points.symmetry)
        return equalised._replace(symbols=equalised.symbols * phasor(-cycles)), cycles

    def _acquire_real(self, samples: Samples) -> tuple[Equalised, Array]:
        def line(phase: Array) -> float:
            return float(abs(block_sums(phase * phase, 64)).sum())

        best = max(BlindEqualiser(samples, self._aliases).phases(), key=line)
        cycles = carrier_phase(best * best, np.ones(len(best), np.float32), 2, 2 * CARRIER_DRIFT)
        still = samples * phasor(-between_blocks(cycles, self._aliases, len(samples)))
        return BlindEqualiser(still, self._aliases).real((best * phasor(-cycles)).real), cycles

    def _spectrum(self, symbols: Array) -> Samples:
        return np.tile(
            fourier.fft((symbols * self._level).astype("F"), self._bins // self._aliases),
            self._aliases,
        )

    def _shaped(self, spectrum: Array) -> Samples:
        return np.asarray(fourier.ifft(spectrum * self._pulse.values)[: self._lattice.size])

    def _learn(
        self, samples: Samples, soi: Array, mean: Array, variance: Array, rounds: int = 1
    ) -> None:
        """The pulse, and then the gain, from symbols that are known up to that variance."""
        still, sent = samples * self._rotation.conj(), self._spectrum(mean)
        doubt = float(np.mean(variance * self._level**2))
        steady = soi.mean(0) + self._floor
        noise = np.interp(
            np.arange(self._bins), np.linspace(0, self._bins, len(steady) + 1), [*steady, steady[0]]
        ).astype(np.float32)
        noise += np.float32(doubt / self._aliases) * squared(self._pulse.values)
        weights = np.float32(1 / self._lattice.size) / noise
        spectrum = fourier.fft(still, self._bins)
        self._pulse.fit(spectrum * sent.conj() * weights, squared(sent) * weights, rounds)

        # Both are whitened, so that the gain is measured where the SOI is not.
        whitener = np.sqrt(weights / weights.max())
        seen, wave = fourier.ifft(np.stack([spectrum, sent * self._pulse.values]) * whitener)[
            :, : len(still)
        ]
        size = BLOCK * self._aliases
        gain = slow_ratio(block_sums(seen * wave.conj(), size), block_sums(squared(wave), size))
        self._rotation = self._rotation * between_blocks(
            np.exp(1j * np.angle(gain)), size, len(still)
        )
        self._level = self._level * between_blocks(abs(gain).clip(0.05, 20), BLOCK, self._count)

    def clarities(self) -> Floats:
        each = ndimage.grey_opening(self._clear_symbols, ISLAND)
        edges = np.rint(self._structure.sps * np.arange(len(each))).clip(0, self._length)
        return np.asarray(each.repeat(np.diff(edges, append=self._length).astype(int)))

    def restarting(self) -> CarrierStructure | None:
        worst, usual = (percentile(self._clear_symbols, rank) for rank in (3, 75))
        is_uneven = usual > PLAIN and worst < DECIDED * usual
        return replace(self._structure, restarts=True) if is_uneven else None

    def retimed(self, observed: Samples, least: float = 0.0) -> CarrierStructure | None:
        sent = self._spectrum(self._turbo.posterior_mean)
        inner = slice(edge := PULSE_REACH * self._aliases, -edge)  # pulses are cut beyond that
        wave = self._shaped(sent)[inner]
        error = (self._lattice.take(observed) * self._rotation.conj())[inner] - wave
        slope = self._shaped(sent * (2j * np.pi * fft.fftfreq(self._bins)))[inner].astype(complex)
        slope -= wave * (np.vdot(wave, slope) / np.vdot(wave, wave))  # which the gain has taken up
        slope *= np.arange(len(slope)) - len(slope) / 2
        stretch = -float(np.vdot(slope, error).real / (np.vdot(slope, slope).real + 1e-30))
        if not stretch**2 * power(slope) >= least * power(error):
            return None
        sps, carrier = self._structure.sps * (1 + stretch), self._structure.carrier + self._drift
        return replace(self._structure, sps=sps, carrier=carrier)

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        turbo, aliases, lattice = self._turbo, self._aliases, self._lattice
        samples, soi = lattice.take(observed), noise.at(*self._axes)
        if turbo.mean.any():
            self._learn(samples, soi, turbo.mean, turbo.variance)
        still = samples * self._rotation.conj()
        spectrum, pulse = fourier.fft(still, self._bins), self._pulse.values

        def matched_error() -> Samples:
            self._sent = self._spectrum(turbo.mean)
            matched = fourier.ifft((spectrum - self._sent * pulse) * pulse.conj())[
                : aliases * self._count
            ]
            return np.asarray(matched * self._level.repeat(aliases))

        shape = moving_average(squared(pulse), self._bins // (2 * aliases * HOP) | 1, mode="wrap")
        shape = shape[
            np.rint(np.arange(2 * aliases * HOP) * self._bins / (2 * aliases * HOP)).astype(int)
        ]
        density = frame_means(self._level**2, HOP)[:, None] * (abs(shape) / aliases)
        others = soi + self._floor + MODEL_ERROR * density.max(1, keepdims=True)
        others[[0, 1, -2, -1]] += density[[0, 1, -2, -1]].max(
            1, keepdims=True
        )  # pulses are cut there
        rest, variance = turbo.update(matched_error, density, others)
        wave = self._shaped(
            self._sent + fourier.fft(rest * self._level.repeat(aliases), self._bins)
        )
        self._floor, bursts = unexplained(still - wave, soi + variance)
        self.floor = float(np.average(self._floor, weights=abs(shape) + 1e-20))
        spread = Spectrogram.of_frames(variance + self._floor + bursts, lattice)
        return Belief(lattice.give(wave * self._rotation), spread)

    def _waveform(self, symbols: Array) -> Samples:
        return self._lattice.give(self._shaped(self._spectrum(symbols)) * self._rotation)

    def estimate(self) -> Samples:
        return self._waveform(self._turbo.posterior_mean)

    @property
    def labels(self) -> Array:
        return np.asarray(self._turbo.probabilities.argmax(0))

    def waveform_of(self, labels: Array) -> Samples:
        return self._waveform(self._points.values[labels])

    def pulse_train(self, residual: Samples) -> PulseTrain:
        lattice, aliases = self._lattice, self._aliases
        spectrum = fourier.fft(lattice.take(residual) * self._rotation.conj(), self._bins)
        matched = fourier.ifft(spectrum * self._pulse.values.conj())[
            : aliases * self._count : aliases
        ]
        times = lattice.time(aliases * np.arange(self._count))
        reach = math.ceil(lattice.step * len(self._pulse.taps) / 2)
        own = Lattice(
            2 * reach + 1, lattice.step, 0, reach + lattice.step * self._pulse.delays[0], SHARP
        )
        pulse = own.give(np.pad(self._pulse.taps, (0, own.size))[: own.size])
        return PulseTrain(
            self._points,
            self.labels,
            times,
            self._level * self._rotation[::aliases] * phasor(lattice.centre * times),
            pulse * tone(lattice.centre, len(pulse), -lattice.centre * reach),
            SEARCH_REACH * aliases * lattice.step,
            matched * self._level,
        )
