"""The raw samples that the receiver may still need, shared between threads."""

from collections import deque

import numpy as np

from rfsep.arrays import Samples
from rfsep.dsp.resampling import Resampler


class SampleBuffer:
    """Takes samples at `ratio` times the waveform's rate, and gives them back at the waveform's.

    They are addressed by offset in the stream, with zeros before its start and after its end.
    """

    def __init__(self, ratio: float = 1.0) -> None:
        self._pieces: deque[tuple[int, Samples]] = deque()
        self._count = 0
        self._resampler = None
        self.ratio = ratio
        if ratio != 1:
            self._resampler = Resampler(ratio, 1.0)

    @property
    def end(self) -> int:
        return int(self._count / self.ratio)

    def append(self, samples: Samples) -> None:
        self._pieces.append((self._count, samples.copy()))
        self._count += len(samples)

    def drop_before(self, offset: int) -> None:
        offset = self._resampler.first_input(offset) if self._resampler else offset
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) <= offset:
            self._pieces.popleft()

    def read(self, start: int, count: int) -> Samples:
        """Do not write to the result."""
        if not self._resampler:
            return self._stored(start, count)
        early = min(max(-start, 0), count)
        inside = self._resampler.read(self._stored, 1 << 62, max(start, 0), count - early)
        return np.pad(inside, (early, 0))

    def _stored(self, start: int, count: int) -> Samples:
        out = None
        for at, piece in self._pieces.copy():  # one step under the GIL, so appends are safe
            first, last = max(start, at), min(start + count, at + len(piece))
            if last - first == count:
                return piece[first - at : last - at]
            if first < last:
                out = np.zeros(count, np.complex64) if out is None else out
                out[first - start : last - start] = piece[first - at : last - at]
        return np.zeros(count, np.complex64) if out is None else out
