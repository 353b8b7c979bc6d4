"""The emitter families, and scenes made of them."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from rfsep.arrays import Samples
from rfsep.emitters import angle, multicarrier, noise, shaped
from rfsep.emitters.channel import propagate, record
from rfsep.emitters.parts import Emitter, gain, white_noise

# Each family with its share of `any`.
FAMILIES: dict[str, tuple[Emitter, float]] = {
    "fsk": (angle.fsk, 12),
    "gmsk": (angle.gmsk, 5),
    "fm": (angle.fm, 7),
    "video": (angle.video, 8),
    "chirp": (angle.chirp, 3),
    "hopper": (angle.hopper, 3),
    "psk": (shaped.psk, 7),
    "oqpsk": (shaped.oqpsk, 1),
    "qam": (shaped.square_qam, 3),
    "ook": (shaped.ook, 2),
    "dsss": (shaped.dsss, 2),
    "wifi": (multicarrier.wifi, 9),
    "lte": (multicarrier.lte, 11),
    "nr": (multicarrier.nr, 4),
    "broadcast": (multicarrier.broadcast, 2),
    "uplink": (multicarrier.uplink, 7),
    "pulses": (noise.pulses, 3),
    "switching": (noise.switching, 3),
    "spurs": (noise.spurs, 3),
    "coloured": (noise.coloured, 6),
}
ANGLE_MODULATED = ("fsk", "fsk", "gmsk", "fm", "fm", "video", "video")
SCENES = ("any", "mostly_fm")
MARGIN = 512  # samples dropped at each end, where circular filters wrap


def generate(family: str, radio: Generator, data: Generator, count: int) -> Samples:
    """`count` samples, of about unit power in the long run.

    `family` is a key of `FAMILIES`, `any` for one to three of them at once, or `white`.
    `mostly_fm` is `any`, but more often with a constant envelope.
    """
    if family == "mostly_fm":
        family = str(radio.choice(ANGLE_MODULATED)) if radio.random() < 0.6 else "any"
    if family == "white":
        return white_noise(data, count)
    chosen = [family]
    if family == "any":
        shares = np.array([share for _, share in FAMILIES.values()])
        how_many = radio.choice([1, 2, 3], p=[0.8, 0.15, 0.05])
        chosen = list(radio.choice(list(FAMILIES), how_many, p=shares / shares.sum()))
    levels = np.array([1, *(gain(radio.uniform(-30, 0)) for _ in chosen[1:])])
    length = fft.next_fast_len(count + 2 * MARGIN)
    signal = np.zeros(length, np.complex64)
    for name, level in zip(chosen, levels / np.linalg.norm(levels), strict=True):
        signal += level * propagate(FAMILIES[name][0](radio, data, length), radio, data)
    return record(signal, radio, data)[MARGIN : MARGIN + count].astype(np.complex64)
