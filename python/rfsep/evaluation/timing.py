"""Timing of separators on their own. Rates are new samples a second, so overlap costs."""

import itertools
import math
import time
from functools import cache, partial

import numpy as np

from rfsep.arrays import Samples
from rfsep.emitters.sources import open_source
from rfsep.receiver import Receiver
from rfsep.separators import Separator, Stream
from rfsep.separators.base import Place
from rfsep.threads import calls_per_second
from rfsep.waveforms import FRAME, Waveform

INTERFERER, DIGITAL_INTERFERER, SINR_DB = "gen:video:45", "gen:nr:86", -15
HEADROOM = 1.5  # the radio's driver and the displays need a share of the cores


@cache
def signals(waveform: Waveform, interferer: str = INTERFERER) -> tuple[Samples, Samples]:
    """An SOI and an interferer of about 24 frames, which can be looped."""
    cycle = math.lcm(waveform.exact_duration.numerator, 16)  # samples with whole periods
    count = 24 * FRAME // (2 * cycle) * 2 * cycle or 24 * FRAME
    bits = np.random.default_rng(0).integers(2, size=waveform.bit_count(count))
    interference = open_source(interferer).read(0, count) * np.float32(10 ** (-SINR_DB / 20))
    # From the middle of two rounds of the bits, so that no pulse is cut where the loop closes.
    return waveform.modulate(np.tile(bits, 2))[count // 2 :][:count], interference


def mixture(waveform: Waveform, interferer: str = INTERFERER) -> Samples:
    return np.asarray(np.add(*signals(waveform, interferer)))


def bare_rate(separator: Separator, waveform: Waveform, seconds: float, threads: int = 0) -> float:
    """Calls to `separate` and nothing else, laid out as a stream would have them."""
    stream = Stream(separator, threads=threads)
    rows, length = 1 if separator.one_by_one else stream.batch, separator.fixed_length or FRAME
    count = max(len(samples := mixture(waveform)) // (rows * length), 1)
    batches = itertools.cycle(np.resize(samples, (count, rows, length)))
    place = Place(memory=separator.observe(samples[:length], 0, None))
    call = partial(separator.separate_at, place=place) if rows == 1 else separator.separate
    calls = calls_per_second(lambda: call(next(batches)), stream.load.threads, seconds)
    return calls * rows * stream.hop


def library_rate(engine: Stream | Receiver, samples: Samples, count: int) -> float:
    """As `rfsep separate` and `rfsep receive` run it."""
    samples = samples[:count]
    began = time.perf_counter()
    for _ in engine.run(itertools.repeat(samples, count // len(samples))):
        pass
    return engine.received / (time.perf_counter() - began)
