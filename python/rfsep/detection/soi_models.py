"""The SOI's side of joint detection, for a waveform that is known and synchronised."""

from abc import abstractmethod

import numpy as np
from scipy import fft

from rfsep.arrays import NUMPY, Array, Floats, Samples, squared
from rfsep.detection.belief import Belief, Model, Spectrogram, frame_axes, onsager
from rfsep.detection.decisions import soft_decisions
from rfsep.detection.sequence import PulseTrain, PulseTrainModel
from rfsep.detection.turbo import TurboEqualiser
from rfsep.dsp.filters import moving_average
from rfsep.dsp.lattice import Lattice
from rfsep.dsp.polyphase import resampled
from rfsep.dsp.stft import frame_count
from rfsep.dsp.tones import tone
from rfsep.waveforms import Waveform
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.single_carrier import SingleCarrier

IMPULSE_ERROR = 3.0  # of an impulse's energy: clipping errs most at the low frequencies


class SoiModel(Model):
    """`count` samples of the SOI, from its sample `start` on."""

    band: tuple[float, float]
    """Its lowest and highest frequency."""
    doubt: Floats
    """The posterior variance of each period's symbols."""

    def __init__(self, waveform: Waveform, start: int, count: int) -> None:
        self.waveform, self.modem = waveform, waveform.modem(start, count, tapered=True)
        self.probabilities = np.empty((0, 0), np.float32)
        self.doubt = np.ones(self.modem.periods, np.float32)
        self._symbols: Samples = np.zeros(self.modem.symbol_count, np.complex64)

    @abstractmethod
    def update(self, observed: Samples, noise: Spectrogram) -> Belief: ...

    def final_probabilities(self) -> Floats:
        """Those of the last update, with any caution that would only have slowed the iteration."""
        return self.probabilities

    def estimate(self) -> Samples:
        return self.modem.modulate(self._symbols)

    @abstractmethod
    def at_symbols(self, density: Spectrogram) -> Floats:
        """The density that each symbol meets."""

    def impulse_noise(self, impulses: Samples) -> Floats:
        """The variance that each period's symbols gain where these were guessed at and removed."""
        edges = self.modem.edges.clip(0, len(impulses) - 1).astype(int)
        energy = np.add.reduceat(squared(impulses), edges[:-1])
        if self.waveform.carriers == 1:  # a pulse reaches into the periods to each side
            energy = np.convolve(energy, [0.25, 0.6, 0.25], "same")
        return np.asarray(
            IMPULSE_ERROR * energy * self.waveform.noise_gain / self.waveform.duration, np.float32
        )


class SingleCarrierSoi(SoiModel, PulseTrainModel):
    HOP = 16  # symbols: a compromise between the edges of bursts and those of bands

    def __init__(self, waveform: SingleCarrier, start: int, count: int) -> None:
        super().__init__(waveform, start, count)
        edge, step = (1 + waveform.rolloff) / (2 * waveform.sps), waveform.sps / 2
        self.band, self._pulse = (-edge, edge), waveform.pulse
        first = self.modem.edges[0] + waveform.sps // 2
        self._times = first + step * np.arange(2 * self.modem.periods)
        self._frames = (
            first + waveform.sps * self.HOP * np.arange(frame_count(self.modem.periods, self.HOP)),
            fft.fftfreq(4 * self.HOP, step),
        )
        self._density = waveform.spectrum(self._frames[1]).astype(np.float32)
        self._turbo = TurboEqualiser(
            waveform.constellation, self.modem.periods, 2, self.HOP, is_soi=True
        )
        # What `update` works with: the pulse, where it goes, and the SOI's centre frequency.
        self._shaping, self._positions = waveform.pulse, self._times
        self._carrier: Samples | None = None
        self._wave: Samples = np.zeros(count, np.complex64)
        self._modulated: Samples | None = self._turbo.mean

    def move_to(self, lattice: Lattice) -> None:
        """From now on the signals of `update` are on that lattice, which holds its band."""
        self._shaping = resampled(self._pulse, lattice.step)
        self._positions = (self._times - lattice.origin) / lattice.step
        offset = -lattice.centre
        self._carrier = tone(offset * lattice.step, lattice.size, offset * lattice.origin)
        self._modulated = None

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        turbo, (times, frequencies) = self._turbo, self._frames
        pulse, positions, carrier = self._shaping, self._positions, self._carrier
        centred = observed if carrier is None else observed * carrier.conj()

        def matched_error() -> Samples:
            if self._modulated is not turbo.mean:
                self._modulated = turbo.mean
                self._wave = pulse.superpose(turbo.mean, positions[::2], len(observed))
            return pulse.correlate(centred - self._wave, positions)

        rest, variance = turbo.update(matched_error, self._density, noise.at(times, frequencies))
        self.probabilities, self.doubt = turbo.probabilities, turbo.posterior_variance
        self._symbols = turbo.posterior_mean
        rest[::2] += turbo.mean
        mean = pulse.superpose(rest, positions, len(observed))
        return Belief(
            mean if carrier is None else mean * carrier,
            Spectrogram(fft.fftshift(variance, 1), times, fft.fftshift(frequencies)),
        )

    def at_symbols(self, density: Spectrogram) -> Floats:
        return np.asarray(density.at(self._times[::2], np.linspace(*self.band, 11)[2:-2]).mean(1))

    @property
    def labels(self) -> Array:
        return np.asarray(self.probabilities.argmax(0))

    def waveform_of(self, labels: Array) -> Samples:
        return self.modem.modulate(self.waveform.constellation.values[labels])

    def pulse_train(self, residual: Samples) -> PulseTrain:
        waveform, times = self.waveform, self._times[::2]
        return PulseTrain(
            waveform.constellation,
            self.labels,
            times,
            np.ones(len(times), np.complex64),
            self._pulse.superpose(np.ones(1), np.array([waveform.reach]), 2 * waveform.reach + 1),
            0.7 * 2 * waveform.reach,
            self.modem.correlate(residual),
        )


class OfdmSoi(SoiModel):
    HOP = 32  # samples
    NEIGHBOURS = 160  # symbols over which variances are averaged
    TONE, TONE_SHARE = 7, 0.8  # periods of one subcarrier, and how much of their scatter counts
    UNUSUAL = 3.0  # times a subcarrier's quiet scatter, which noise alone seldom reaches
    HIDDEN, STRONGEST_TONE = (
        18.0,
        2.0,
    )  # a tone's power over the scatter that it leaves, and at most

    def __init__(self, waveform: Ofdm, start: int, count: int) -> None:
        super().__init__(waveform, start, count)
        self._order = np.argsort(waveform.subcarriers)
        self._frequencies = np.array(waveform.subcarriers) / waveform.fft_size
        self._times = (self.modem.edges[1:] + self.modem.edges[:-1]) / 2
        self.band, self._lattice = (-0.5, 0.5), Lattice(count, 1.0)
        self._tapering = 1 - waveform.prefix / (4 * waveform.fft_size)  # of the noise's variance
        # Of the samples' dimensions at each frequency, those that the SOI fills.
        self._filled = (
            waveform.spectrum(fft.fftfreq(2 * self.HOP)) * waveform.fft_size / waveform.duration
        )
        is_prefix = (start + np.arange(count)) % waveform.period < waveform.prefix
        self._prefixes = (waveform.fft_size, is_prefix) if is_prefix.any() else None
        self._across = max(5, waveform.fft_size // 16) | 1

    def _local(self, values: Array) -> Array:
        grid = values.reshape(len(self._times), -1)
        along = moving_average(grid, self.NEIGHBOURS // self._across | 1, 0, "reflect")
        return moving_average(along, self._across, 1, "reflect").ravel()

    def _along(self, values: Array) -> Array:
        return moving_average(values.reshape(len(self._times), -1), self.TONE, 0, "reflect")

    def _scatter(self, values: Array) -> Array:
        return np.maximum(self._local(values), self.TONE_SHARE * self._along(values).ravel())

    def final_probabilities(self) -> Floats:
        """A wrongly decided subcarrier of the interferer is a tone that lasts on one of ours.

        Our decisions lean towards it, so the scatter shows only a fraction of its power.
        """
        symbols, decided = self._latest
        along = self._along(squared(symbols - decided.mean) + decided.variance)
        usual = np.percentile(along[:: self.TONE], 30, 0).astype(np.float32)
        tones = np.minimum(
            self.HIDDEN * (along - self.UNUSUAL * usual), self.STRONGEST_TONE
        ).ravel()
        precision = 1 / np.maximum(decided.noise, tones)
        return np.asarray(
            self.waveform.constellation.posterior(symbols * precision, precision, NUMPY)
        )

    def at_symbols(self, density: Spectrogram) -> Floats:
        return density.at(self._times, self._frequencies, self.waveform.duration).ravel()

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        variance = self.at_symbols(noise).reshape(len(self._times), -1) * np.float32(self._tapering)
        symbols = self.modem.demodulate(observed)
        decided = soft_decisions(
            self.waveform.constellation, symbols, variance.ravel(), self._scatter
        )
        self._latest = symbols, decided
        self.probabilities, self._symbols = decided.probabilities, decided.mean
        self.doubt = decided.variance.reshape(variance.shape).mean(1)

        def in_frames(values: Array) -> Array:
            grid = values.reshape(variance.shape)[:, self._order]
            known = Spectrogram(grid, self._times, self._frequencies[self._order])
            return known.at(*frame_axes(self._lattice, self.HOP))

        divergence = in_frames(self._local(decided.variance / decided.noise)) * self._filled.astype(
            "f"
        )
        posterior = self.estimate()
        echo, ratio = onsager(observed - posterior, divergence)
        spread = ratio * in_frames(decided.noise) / np.float32(self._tapering)
        density = Spectrogram.of_frames(spread, self._lattice)
        return Belief(posterior - echo, density._replace(prefixes=self._prefixes))


def soi_model(waveform: Waveform, start: int, count: int) -> SoiModel:
    if isinstance(waveform, Ofdm):
        return OfdmSoi(waveform, start, count)
    assert isinstance(waveform, SingleCarrier)
    return SingleCarrierSoi(waveform, start, count)
