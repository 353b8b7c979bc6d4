"""Coarse estimates of the SOI that need no synchronisation, the cheapest first.

They only have to bring it near 0 dB, since acquisition then integrates over many symbols.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from rfsep.arrays import SILENT, Array, Samples, power, squared
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.envelope import IMPULSIVE, blanked, off_envelope
from rfsep.dsp.filters import moving_average, spectral_density
from rfsep.dsp.stft import istft, stft
from rfsep.interferers.base import CLEAR, Modulation, Structure
from rfsep.interferers.repeating import Repetition
from rfsep.waveforms import Waveform

CONSTANT = 0.65  # of the power, that `off_envelope` may keep: a constant envelope 3 dB up
FAR_STRONGER = 0.12  # and 12 dB up, which no SOI comes to by itself
HOP = 128  # samples, in the spectrogram
EXCISED = 0.7  # of the band's power, that excision must not leave, or it has found nothing to do
LEVEL = 10.0  # the RMS at which the interferer models are given a mixture
FIRST_SHARE = 0.06  # of the power in the band, that the SOI is taken for until it is measured
ABSORBED = 1.2  # an interferer's estimate takes in some of the SOI, so the rest understates it
UPDATES = 4
DEMODULATED_GAINS = (
    1.0,
    1.6,
    0.65,
)  # with the SOI unknown, the interferer's model misjudges its level


class View(NamedTuple):
    samples: Samples
    dc: complex
    """The offset that has been taken out."""
    under_envelope: Samples | None = None
    """The mixture, if it has a constant envelope that can be fitted better given the SOI's band."""
    gains: tuple[float, ...] = (1.0,)
    """What the SOI's level in it may have to be multiplied by."""
    is_uneven: bool = False
    """Whether the SOI's level in it varies from symbol to symbol, so that PSK may look like QAM."""
    soi_power: float | None = None
    """If that has been measured apart from all that the view leaves of the interferer."""


def views(samples: Samples, leak: Samples | np.complex64, edge: float) -> Iterator[View]:
    """For an SOI within `edge` cycles a sample of DC. `leak` is what a DC offset looks like."""
    dc = complex(np.mean(samples * leak.conj()))
    centred = samples - np.complex64(dc) * leak
    if power(centred) < SILENT:
        return
    radial = off_envelope(centred)
    ripple = power(radial) / power(centred)
    if ripple > FAR_STRONGER:
        yield View(centred, dc)
    if ripple < CONSTANT:
        # A narrow interferer has a mean of its own, so the offset is the centre of its circle.
        circle, centre = centred, dc
        for _ in range(3):
            centre += complex(np.mean(radial * leak.conj()))
            radial = off_envelope(circle := samples - np.complex64(centre) * leak)
        yield View(radial, centre, circle)
    if (quiet := _excised(centred, edge)) is not None or ripple <= FAR_STRONGER:
        yield View(centred if quiet is None else quiet, dc)
    if ripple > IMPULSIVE:
        yield View(blanked(centred), dc, is_uneven=True)


def _excised(samples: Samples, edge: float) -> Samples | None:
    """With whatever stands out of the band's spectrogram turned down."""
    spectra, inside = stft(samples, HOP), abs(fft.fftfreq(2 * HOP)) < edge
    local = moving_average(moving_average(squared(spectra), 3, 0), 3, 1, "wrap")
    # A wide SOI is in every bin. A narrow one fills perhaps half of those that it may be in.
    ceiling = 3 * np.percentile(local[1:-1:3, inside], 15 if edge > 0.25 else 50) + 1e-30
    weights = ceiling / np.maximum(local, ceiling)
    if np.sum((local * weights**2)[:, inside]) > EXCISED * np.sum(local[:, inside]):
        return None
    return istft(spectra * weights, len(samples))


def less_interferer(
    samples: Samples, dc: complex, structure: Structure, edge: float
) -> View | None:
    """With a digital interferer subtracted. The SOI is taken for Gaussian noise."""
    scale = np.float32(power(samples) ** 0.5 / LEVEL)
    mixture = samples / scale
    frequencies, density = spectral_density(mixture, 64)
    inside = abs(frequencies) < edge + 1 / 64
    soi = Spectrogram.steady(FIRST_SHARE * density[inside].mean() * inside, frequencies)
    if isinstance(structure, Repetition):
        return View(samples - structure.predict(mixture, soi) * scale, dc, gains=DEMODULATED_GAINS)
    assert isinstance(structure, Modulation)
    structure = structure.located(mixture)
    if (measured := structure.density_beside(mixture, frequencies)) is not None:
        soi = Spectrogram.steady(measured * inside, frequencies)
    interferer = structure.fit(mixture, soi, (-edge, edge))
    if interferer is None or not interferer.clarity > CLEAR:
        return None
    inner = slice(
        min(structure.margin, len(mixture) // 3), -min(structure.margin, len(mixture) // 3)
    )
    for _ in range(UPDATES):
        if measured is None:
            left: Array = spectral_density((mixture - interferer.estimate())[inner], 64)[1]
            soi = Spectrogram.steady(ABSORBED * left * inside, frequencies)
        belief = interferer.update(mixture, soi)
    rest: Array = (mixture - belief.mean) * scale
    if not np.isfinite(rest).all():
        return None
    view = View(rest, dc, gains=DEMODULATED_GAINS)
    if measured is None or inside.all():
        return view
    excess = (measured - np.median(measured[~inside])) * inside
    return view._replace(soi_power=max(float(excess.mean()), 0) * float(scale) ** 2 or None)


def band_edge(waveform: Waveform, reach: float) -> float:
    """The highest frequency of an SOI whose carrier is within `reach` of DC."""
    frequencies = np.linspace(-0.5, 0.5, 513)
    density = waveform.spectrum(frequencies)
    return min(float(abs(frequencies[density > 0.05 * density.max()]).max()) + reach, 0.5)
