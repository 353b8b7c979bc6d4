"""The waveforms that a network for any waveform is trained on."""

from numpy.random import Generator

from rfsep.emitters.parts import log_uniform
from rfsep.waveforms import Waveform
from rfsep.waveforms.constellation import CONSTELLATIONS
from rfsep.waveforms.ofdm import Ofdm, centred
from rfsep.waveforms.single_carrier import single_carrier

SHARES = {"bpsk": 0.17, "qpsk": 0.5, "8psk": 0.16, "qam16": 0.17}
SHARE_OFDM = 0.15
SHARE_RARE = 0.2  # of the single carriers, from the whole range of rates and roll-offs


def random_waveform(rng: Generator) -> Waveform:
    constellation = CONSTELLATIONS[rng.choice(list(SHARES), p=list(SHARES.values()))]
    if rng.random() < SHARE_OFDM:
        size = int(rng.choice([16, 32, 64, 64, 128, 128, 256, 512]))
        carriers = centred(int(size * rng.uniform(0.4, 0.9)))
        constellation = constellation if rng.random() < 0.3 else CONSTELLATIONS["qpsk"]
        return Ofdm(constellation, size, size // int(rng.choice([4, 8, 16])), carriers)
    if rng.random() < SHARE_RARE:
        sps, rolloff = log_uniform(rng, 2, 64), rng.uniform(0.05, 1)
    else:
        sps, rolloff = log_uniform(rng, 3.5, 18), rng.uniform(0.2, 0.55)
    return single_carrier("", constellation, round(sps, 2), round(rolloff, 2))
