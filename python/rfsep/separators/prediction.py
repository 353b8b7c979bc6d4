"""Detection under an interferer that repeats: predict it, and give a network what is left."""

from collections.abc import Callable

import numpy as np

from rfsep.arrays import NUMPY, Floats, Samples, as_complex, power
from rfsep.detection.belief import Spectrogram
from rfsep.dsp.filters import moving_average
from rfsep.interferers.repeating import Repetition
from rfsep.separators.base import Place
from rfsep.waveforms import Waveform
from rfsep.waveforms.noise import error_probability, expected_ber

FEEDBACK_ROUNDS = 3
PROGRESS = 0.7  # the share to which expected errors must fall, for another round
WORTHWHILE = 0.65  # and for the first to count
SETTLED = 1e-6  # an expected BER
SURER = 0.4  # nats
TRUST = 0.75  # the surer of two is too hopeful
FREQUENCIES = np.linspace(-0.5, 0.5, 65)


def detect_by_prediction(
    waveform: Waveform,
    structure: Repetition,
    window: Samples,
    place: Place,
    network: Callable[[Samples], Floats],
) -> tuple[Floats, Samples | None]:
    """The LLRs, and the window less the interferer unless that is of no use.

    A prediction adds errors of its own, which the mixture is free of. So the network is given
    both.
    """
    density = waveform.spectrum(FREQUENCIES).astype(np.float32)
    whole, plain = Spectrogram.steady(density, FREQUENCIES), network(window)
    rounds, cleaned, doubt = [], None, error_probability(plain)
    rest, left = window, whole
    # Decisions take the SOI out of this window's periods alone.
    for _ in range(1 + FEEDBACK_ROUNDS * (len(place.before) < 2 * len(window))):
        if doubt.mean() < SETTLED:
            break
        attempt = window - structure.predict(rest, left, place.before, whole)
        if power(attempt) < waveform.power / 2:  # it is the SOI that repeats
            break
        rounds.append(_together(network(attempt), plain))
        cleaned, before, doubt = attempt, doubt.mean(), error_probability(rounds[-1])
        if doubt.mean() > PROGRESS * before:
            break
        symbols = as_complex(waveform.constellation.soft_symbols(rounds[-1][None], NUMPY))
        rest = window - waveform.shape(symbols, place.start, len(window))[0]
        # A bit that is wrong with probability p has a variance of 4 p (1 - p).
        share = moving_average(4 * doubt.reshape(-1, waveform.bits_per_period).mean(1), 5)
        times = (np.arange(len(share)) + 0.5) * waveform.duration
        left = Spectrogram(np.minimum(share, 1)[:, None] * density, times, FREQUENCIES)
    # The surer of two always seems the better, and the more so where errors are few.
    errors = expected_ber(plain)
    if not rounds or expected_ber(rounds[0]) > min(WORTHWHILE + errors, 1) * errors:
        return plain, None
    # Wrong decisions in two periods confirm each other, so feedback may change bits, but hardly
    # make them surer.
    first, last = rounds[0], rounds[-1]
    limit = np.maximum(first * np.sign(last), 0) + np.float32(SURER)
    return np.float32(TRUST) * last.clip(-limit, limit), cleaned


def _together(after: Floats, plain: Floats) -> Floats:
    """They share their noise. So where they agree the surer counts, and elsewhere they cancel."""
    surer = np.where(abs(after) > abs(plain), after, plain)
    return np.where(after * plain > 0, surer, after + plain)
