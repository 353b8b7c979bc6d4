"""Two constant envelopes, with the SOI from GNU Radio's modulators."""

from functools import cache

import numpy as np
import pytest
from gnuradio import digital

from graphs import run_block
from rfsep.detection.phase_trellis import follow_phase
from rfsep.dsp.tones import tone
from rfsep.emitters.parts import normalised
from rfsep.emitters.sources import open_source
from rfsep.separators.band_passes import LEVEL
from rfsep.separators.catalogue import model_path
from rfsep.separators.onnx_model import open_model
from rfsep.waveforms.band import Band
from signals import mse_db, noise

LENGTH = 32_000


@cache
def network():
    return open_model(model_path("general", "band"), None, "cpu")


def sent(modulator):
    data = np.random.default_rng(0).integers(256, size=2000, dtype=np.uint8)
    return run_block(modulator, data)[0].data[:LENGTH]


def estimates(soi, width, interferer):
    """The network's, and the trellis's from that."""
    mixture = soi + 4 * interferer + noise(LENGTH, -20)
    gain = np.float32(LEVEL / np.sqrt(np.mean(abs(mixture) ** 2)))
    *_, rough = network().estimates(gain * mixture[None], Band(width))
    followed = follow_phase(gain * mixture, rough[0], width)
    return rough[0] / gain, None if followed is None else followed / gain


@cache
def video():
    return normalised(open_source("gen:video:45").read(0, LENGTH))


@pytest.mark.parametrize(
    ("make", "width", "offset"),
    [
        (lambda: digital.gmsk_mod(9), 1 / 8, 0),
        (lambda: digital.gmsk_mod(20), 1 / 8, 0.02),
        (lambda: digital.gfsk_mod(8, 0.3, 0.5), 1 / 5, 0),
    ],
)
def test_fsk_under_fm_gains_on_the_network(make, width, offset, each_width):
    soi = sent(make()) * tone(offset, LENGTH)
    rough, followed = estimates(soi, width, video())
    assert mse_db(followed, soi) < mse_db(rough, soi) - 3


def test_nothing_is_invented_between_bursts():
    is_on = np.arange(LENGTH) % 16_000 > 2000
    soi = sent(digital.gmsk_mod(9)) * is_on
    rough, followed = estimates(soi, 1 / 8, video())
    assert mse_db(followed, soi) < mse_db(rough, soi) - 2
    assert np.mean(abs(followed[~is_on]) ** 2) < 0.05


@pytest.mark.parametrize("points", [digital.constellation_bpsk, digital.constellation_qpsk])
def test_shaped_psk_is_left_to_the_network(points):
    soi = sent(digital.generic_mod(points().base(), True, 11))
    assert estimates(soi, 1 / 8, video())[1] is None


def test_a_signal_on_top_is_left_to_the_network():
    assert estimates(sent(digital.gfsk_mod(8, 0.3, 0.5)), 1 / 8, video() / 25)[1] is None
