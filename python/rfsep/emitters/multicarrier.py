"""OFDM emitters: Wi-Fi-like packets and LTE- or NR-like resource grids."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from rfsep.arrays import Array
from rfsep.emitters.dsp import log_uniform, qam

BLOCK = 12  # subcarriers in a resource block
SLOT = 14  # symbols


def _transmit(grid: Array, size: int, prefix: int) -> Array:
    """`[symbols, subcarriers]`, centred on DC, to samples."""
    spectrum = np.zeros((len(grid), size), np.complex64)
    spectrum[:, np.arange(grid.shape[1]) - grid.shape[1] // 2] = grid
    symbols = fft.ifft(spectrum)
    return np.ravel(np.concatenate([symbols[:, size - prefix :], symbols], 1))


def _piece(data: Generator, samples: Array, count: int) -> Array:
    start = data.integers(len(samples) - count + 1)
    return samples[start : start + count]


def wifi(radio: Generator, data: Generator, count: int) -> Array:
    """Packets with training symbols and pilots, from stations at different levels."""
    size = radio.choice([64, 64, 64, 80, 100, 128, 256])
    prefix, gap = size // radio.choice([4, 4, 8]), log_uniform(radio, 1, 100)
    spread_db, longest = radio.choice([0, 6, 20]), log_uniform(radio, 10, 300)
    index = np.arange(-26, 27) if radio.random() < 0.5 else np.arange(-28, 29)
    training = qam(radio, 2, (len(index),))
    preamble = [2 * training * (index % 4 == 0)] * 2 + [training] * 2
    parts, needed = [], count / (size + prefix) + longest + gap
    while needed > 0:
        payload = qam(data, data.choice([2, 4, 8]), (int(data.uniform(2, longest)), len(index)))
        payload[:, abs(index) % 14 == 7] = data.choice([-1, 1], (len(payload), 1))
        packet = np.vstack([*preamble, payload]) * (index != 0)
        parts.append(_transmit(packet, size, prefix) * 10 ** (-spread_db * data.random() / 20))
        parts.append(np.zeros(int(data.uniform(0.5, 1.5) * gap * size), np.complex64))
        needed -= (len(parts[-2]) + len(parts[-1])) / (size + prefix)
    return _piece(data, np.concatenate(parts), count)


def _downlink(radio: Generator, data: Generator, count: int, size: int, pilots: bool) -> Array:
    blocks = max(1, int(size * radio.uniform(0.3, 1)) // BLOCK)
    load, group = radio.choice([0, 0.1, 0.3, 0.6, 0.9, 1]), radio.integers(1, blocks // 6 + 2)
    prefix = round(size * radio.choice([0.07, 0.07, 0.25]))
    slots = count // (SLOT * (size + prefix)) + 2
    used = data.random((slots, blocks // group + 1)) < max(load, 0 if pilots else 0.2)
    mask = used.repeat(SLOT, 0).repeat(group * BLOCK, 1)[:, : blocks * BLOCK]
    if pilots:  # on whether or not there is traffic, as is the control region
        for symbol, shift in ((0, 0), (4, 3), (7, 0), (11, 3)):
            mask[symbol::SLOT, shift :: radio.choice([3, 6])] = True
        mask[::SLOT] |= data.random(mask[::SLOT].shape) < radio.random()
    if radio.random() < 0.3:  # time-division duplex
        mask &= ((np.arange(len(mask)) // SLOT + data.integers(5)) % 5 < 3)[:, None]
    grid = qam(data, radio.choice([2, 4, 8]), mask.shape) * mask
    return _piece(data, _transmit(grid, size, prefix), count)


def lte(radio: Generator, data: Generator, count: int) -> Array:
    """A partly loaded downlink with cell reference signals."""
    size = fft.next_fast_len(int(log_uniform(radio, 64, 2048)))
    return _downlink(radio, data, count, size, pilots=True)


def nr(radio: Generator, data: Generator, count: int) -> Array:
    """A partly loaded downlink that is silent where nothing is scheduled."""
    return _downlink(radio, data, count, radio.choice([256, 512, 1024, 2048]), pilots=False)


def uplink(radio: Generator, data: Generator, count: int) -> Array:
    """DFT-spread OFDM on a narrow allocation, down to one tone."""
    size = fft.next_fast_len(int(log_uniform(radio, 24, 512)))
    tones = min(radio.choice([1, 1, 3, 6, 12, 24, 72]), size // 2)
    grid = fft.fft(qam(data, 2, (count // size + 2, tones)))
    return _piece(data, _transmit(grid, size, round(0.07 * size)), count)
