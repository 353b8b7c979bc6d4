"""The unrolled detector's passes, for an SOI that is known only by its band.

A band-pass filter stands in for the modem. With no constellation to decide on, the network steers
a descent with momentum, and may pull the estimate towards a constant envelope of its own, or
towards the tones that it holds.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rfsep.arrays import Backend, Tensor, squared
from rfsep.dsp.tones import tone
from rfsep.separators.unrolled import FOLD, GAINS, Network, Regroupings, ShortTime
from rfsep.waveforms import Modem
from rfsep.waveforms.band import Band

LEVEL = 6.0  # the mixture's RMS as the network sees it, which puts the SOI near 1 at -15 dB
SLOW, ENVELOPE = 1280, 24  # samples in a slow average, and the band's own in one of its envelope
TONE_HOP, TONE_LEVEL = 32, 4.0  # the band's samples in half a frame; a tone's bin over their mean
START, SCALE = (0.2, 0.03, 0, 0, 0, 0, 0.7), (1, 1, 1, 1, 1, 4, 4)  # of the gains


def _beside_tones(values: Tensor, short_time: ShortTime, backend: Backend) -> Tensor:
    """What lies between the tones, in frames that are mostly tones; elsewhere almost nothing.

    While an FM interferer dwells in the band, half of the SOI cannot be seen. A carrier or a
    preamble can be carried across that gap, and decoders must find those first.
    """
    spectra = short_time.spectra(values)
    powers = squared(backend.detach(spectra)) + 1e-6
    levels = powers / powers.mean(-1)[..., None]
    is_tone = levels * levels / (levels * levels + TONE_LEVEL**2)
    share = (levels * is_tone).mean(-1)[..., None]
    return short_time.inverse(spectra * ((1 - is_tone) * share * share))


def _averaged(values: Tensor, width: float, backend: Backend) -> Tensor:
    half, index = max(round(width / 2), 1), np.arange(values.shape[-1])
    low, high = np.maximum(index - half, 0), np.minimum(index + half + 1, len(index))
    sums = backend.pad(backend.xp.cumsum(values, -1), 1, 0)
    return abs(backend.take(sums, high) - backend.take(sums, low)) * backend.constant(
        1 / (high - low)
    )


def describing_feature(band: Band) -> float:
    """All that the network is told of it."""
    return math.log2(band.basis.duration) - 3


def levelled(mixture: Tensor, band: Band, backend: Backend) -> tuple[Tensor, Tensor]:
    """With the band at DC and the RMS at `LEVEL`; and the factors that undo that."""
    scale = backend.xp.sqrt(squared(mixture).mean(-1))[:, None] * (1 / LEVEL) + 1e-18
    if not band.offset:
        return mixture * (1 / scale), scale
    shift = tone(-band.offset, mixture.shape[1])
    shift = backend.complex(backend.constant(shift.real), backend.constant(shift.imag))
    return mixture * shift * (1 / scale), scale * shift.conj()


def estimates(
    mixture: Tensor,
    band: Band,
    network: Network,
    passes: int,
    backend: Backend,
    wrap: Callable[[Modem], Any] = lambda modem: modem,
) -> Iterator[Tensor]:
    """The SOI after each pass, from a `levelled` mixture of `[batch, N]` in whole steps."""
    xp, (batch, count) = backend.xp, mixture.shape
    modem = wrap(band.basis.modem(0, count))
    to_periods, image_to_periods, to_steps = Regroupings.of(modem, band.basis.duration, backend)
    short_time = ShortTime(TONE_HOP, modem.symbol_count, backend)
    told = backend.constant(np.full((batch, 1, count // FOLD), describing_feature(band)))

    residual = mixture
    received = errors = modem.demodulate(mixture)
    mean = velocity = correction = inward = 0 * received
    hidden = None
    for index in range(passes):
        parts = errors, mean, inward, velocity, correction
        powers = xp.stack([squared(backend.detach(one)) for one in parts], 1)
        powers = to_steps(powers)
        slow = xp.concatenate([powers[:, :3], to_steps(squared(received))[:, None]], 1)
        levels = xp.concatenate([powers, _averaged(slow, SLOW / FOLD, backend)], 1)
        features = xp.concatenate([0.4 * xp.log(abs(levels) + 0.01), told], 1)

        wave, image, gains, hidden = network(index, residual, features, hidden)
        gains, image = to_periods(gains), image_to_periods(image)
        keep, trust, grow, settle, mirror, reflect, purify = (gains[:, i] for i in range(GAINS))
        correction = modem.demodulate(wave)
        velocity = keep * velocity + (mirror * image) * velocity.conj() + 2 * correction
        velocity = velocity + trust * errors + (reflect * image) * correction.conj()
        mean = mean + velocity + grow * mean + settle * inward
        mean = mean - purify * _beside_tones(mean, short_time, backend)
        magnitude = xp.sqrt(squared(mean) + 1e-3)
        inward = mean * (_averaged(magnitude, ENVELOPE, backend) / magnitude - 1)
        estimate, errors = modem.modulate(mean), received - mean
        yield estimate
        residual = mixture - estimate
