"""An equaliser for mild multipath, from how the received SOI differs from its estimate."""

import numpy as np
from scipy import fft

from rfsep.arrays import NUMPY, Array, as_complex, squared
from rfsep.dsp.estimation import Response
from rfsep.dsp.filters import moving_average
from rfsep.dsp.stft import stft
from rfsep.receiver.attempt import Attempt
from rfsep.receiver.sync import echo_reach, equaliser_size

WORTH_TRYING = 0.006  # the echoes' power, relative to the direct path's
DEEPEST_FADE = 0.1  # in power; a deeper one is not made up for


def equaliser(attempt: Attempt, periods: range) -> Array | None:
    """What would also undo the echoes that are left; None if they are negligible."""
    waveform, part = attempt.sync.waveform, attempt.part(periods)
    reach, hop = echo_reach(waveform), equaliser_size(waveform) // 2
    soft = as_complex(waveform.constellation.soft_symbols(attempt.llr[None], NUMPY))[0]
    decided = waveform.shape(soft, 0, len(attempt.reading.cleaned))
    sent, errors = (stft(one[part], hop) for one in (decided, attempt.reading.cleaned - decided))
    noise = moving_average(moving_average(squared(errors), 9, 0), 5, 1, "wrap")
    weights = 0.5 / (abs(noise) + np.float32(0.01 * hop))  # the frames overlap by half
    response = Response(2 * hop, reach)
    response.fit(
        (errors * sent.conj() * weights).sum(0), (squared(sent) * weights).sum(0), rounds=6
    )

    # Gain, phase and delay are the tracker's to follow.
    frequencies = fft.fftfreq(2 * hop)
    shape = waveform.spectrum(frequencies)
    shape, ripple = shape / shape.sum(), response.values.astype(complex)
    ripple -= shape @ ripple
    ripple -= 1j * frequencies * ((shape * frequencies) @ ripple.imag) / (shape @ frequencies**2)
    if shape @ squared(ripple) < WORTH_TRYING:
        return None
    channel = 1 + ripple * np.minimum(20 * shape / shape.max(), 1)
    inverse = channel.conj() / np.maximum(squared(channel), DEEPEST_FADE)
    return np.asarray(inverse, np.complex64)
