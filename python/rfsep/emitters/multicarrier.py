"""OFDM emitters: Wi-Fi-like packets, LTE- or NR-like resource grids, and broadcasts."""

import numpy as np
from numpy.random import Generator
from scipy import fft, signal

from rfsep.arrays import Array
from rfsep.dsp.tones import phasor
from rfsep.emitters.parts import log_uniform, phase_noise, qam

BLOCK = 12  # subcarriers in a resource block
SLOT = 14  # symbols
SPARE = 1.2  # samples made for each one wanted, since the radio's rate may be the lower


def _transmit(grid: Array, size: int, prefix: int | Array) -> Array:
    """`[symbols, subcarriers]`, centred on DC, to samples. Several prefixes are used in turn."""
    spectrum = np.zeros((len(grid), size), np.complex64)
    spectrum[:, np.arange(grid.shape[1]) - grid.shape[1] // 2] = grid
    symbols = np.tile(fft.ifft(spectrum), 2)
    return np.asarray(symbols[np.arange(2 * size) >= size - np.resize(prefix, (len(grid), 1))])


def _received(radio: Generator, data: Generator, samples: Array, count: int) -> Array:
    """A random piece, from a radio with phase noise that may run at another sample rate."""
    taken = fft.next_fast_len(int(count * radio.uniform(0.6, 1.1)))
    taken = count if radio.random() < 0.5 else taken
    start = data.integers(len(samples) - taken + 1)
    piece = samples[start : start + taken]
    piece = piece if taken == count else signal.resample(piece, count)
    return np.asarray(piece * phase_noise(radio, data, count))


def wifi(radio: Generator, data: Generator, count: int) -> Array:
    """Packets with training symbols and pilots, from stations at different levels."""
    size = radio.choice([64, 64, 64, 80, 100, 128, 256])
    prefix, gap = size // radio.choice([4, 4, 8]), log_uniform(radio, 1, 100)
    spread_db, longest = radio.choice([0, 6, 20]), log_uniform(radio, 10, 300)
    index = np.arange(-26, 27) if radio.random() < 0.5 else np.arange(-28, 29)
    training = qam(radio, 2, (len(index),))
    preamble = [2 * training * (index % 4 == 0)] * 2 + [training] * 2
    parts, needed = [], SPARE * count / (size + prefix) + longest + gap
    while needed > 0:
        payload = qam(data, data.choice([2, 4, 8]), (int(data.uniform(2, longest)), len(index)))
        payload[:, abs(index) % 14 == 7] = data.choice([-1, 1], (len(payload), 1))
        packet = np.vstack([*preamble, payload]) * (index != 0)
        parts.append(_transmit(packet, size, prefix) * 10 ** (-spread_db * data.random() / 20))
        parts.append(np.zeros(int(data.uniform(0.5, 1.5) * gap * size), np.complex64))
        needed -= (len(parts[-2]) + len(parts[-1])) / (size + prefix)
    return _received(radio, data, np.concatenate(parts), count)


def _downlink(radio: Generator, data: Generator, count: int, size: int, pilots: bool) -> Array:
    blocks = max(1, int(size * radio.uniform(0.3, 1)) // BLOCK)
    load, group = radio.choice([0, 0.1, 0.3, 0.6, 0.9, 1]), radio.integers(1, blocks // 6 + 2)
    prefix = round(size * radio.choice([0.07, 0.07, 0.25]))
    slots = int(SPARE * count) // (SLOT * (size + prefix)) + 2
    used = data.random((slots, blocks // group + 1)) < max(load, 0 if pilots else 0.2)
    mask = used.repeat(SLOT, 0).repeat(group * BLOCK, 1)[:, : blocks * BLOCK]
    if pilots:  # on whether or not there is traffic, as is the control region
        for symbol, shift in ((0, 0), (4, 3), (7, 0), (11, 3)):
            mask[symbol::SLOT, shift :: radio.choice([3, 6])] = True
        mask[::SLOT] |= data.random(mask[::SLOT].shape) < radio.random()
    if radio.random() < 0.3:  # time-division duplex
        mask &= ((np.arange(len(mask)) // SLOT + data.integers(5)) % 5 < 3)[:, None]
    grid = qam(data, radio.choice([2, 4, 8]), mask.shape) * mask
    if not pilots:  # demodulation reference symbols: boosted QPSK on every other subcarrier
        comb = 2**0.5 * qam(data, 2, grid[2::SLOT].shape) * (np.arange(grid.shape[1]) % 2)
        grid[2::SLOT] = comb * mask[2::SLOT]
    prefixes = np.full(radio.choice([7, 14]), prefix)
    prefixes[0] += size * len(prefixes) // 896  # the longer one, each half millisecond
    return _received(radio, data, _transmit(grid, size, prefixes), count)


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
    grid = fft.fft(qam(data, 2, (int(SPARE * count) // size + 2, tones)))
    return _received(radio, data, _transmit(grid, size, round(0.07 * size)), count)


def broadcast(radio: Generator, data: Generator, count: int) -> Array:
    """Fully loaded: pi/4-DQPSK with null symbols, or QAM with scattered, boosted pilots."""
    size = radio.choice([32, 256, 512, 1024, 2048, 2048, 4096, 8192])
    prefix = max(size // radio.choice([4, 8, 16]), 4)
    carriers = int(size * radio.uniform(0.7, 0.85))
    symbol, carrier = np.indices((int(SPARE * count) // size + 3, carriers | 1))
    if radio.random() < 0.5:
        sent = ((symbol + data.integers(77)) % 77 > 0) & (carrier != carriers // 2)
        grid = qam(data, 2, symbol.shape) * phasor(symbol / 8) * sent
    else:
        pilots = 4 / 3 * radio.choice([-1, 1], carriers | 1)
        payload = qam(data, radio.choice([2, 4, 8]), symbol.shape)
        grid = np.where(carrier % 12 == 3 * (symbol % 4), pilots, payload)
    return _received(radio, data, _transmit(grid, size, prefix), count)
