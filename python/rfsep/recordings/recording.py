"""A recording: one or more unbroken runs of samples, read on demand."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Array, Samples, scrubbed
from rfsep.errors import RfsepError

log = logging.getLogger(__name__)

CHUNK = 1 << 18


@dataclass(frozen=True)
class Part:
    """An unbroken run. `read(start, count)` stays within `length`."""

    length: int
    read: Callable[[int, int], Samples]
    frequency_hz: float | None = None
    """Where the parts of a recording have their own."""

    @staticmethod
    def of(samples: Array) -> "Part":
        return Part(
            len(samples), lambda at, count: np.ascontiguousarray(samples[at : at + count], "F")
        )

    def cut(self, start: int, stop: int) -> "Part":
        return Part(stop - start, lambda at, count: self.read(start + at, count))

    @staticmethod
    def joined(parts: Sequence["Part"]) -> "Part":
        ends = np.cumsum([part.length for part in parts])

        def read(at: int, count: int) -> Samples:
            pieces = []
            index = int(np.searchsorted(ends, at, "right"))
            while count:
                take = min(count, int(ends[index]) - at)
                pieces.append(parts[index].read(at - int(ends[index]) + parts[index].length, take))
                at, count, index = at + take, count - take, index + 1
            return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, "F"), *pieces])

        return parts[0] if len(parts) == 1 else Part(int(ends[-1]), read)


@dataclass(frozen=True)
class Recording:
    """Parts are files, SigMF captures, or the rows of a stack. A piece never spans two."""

    name: str
    parts: Sequence[Part]
    sample_rate: float | None = None
    frequency_hz: float | None = None
    files: tuple[Path, ...] = ()
    is_stack: bool = False

    def __post_init__(self) -> None:
        if not any(part.length for part in self.parts):
            raise RfsepError(f"{self.name} holds no samples")

    def __len__(self) -> int:
        return self._whole.length

    @cached_property
    def _whole(self) -> Part:
        return Part.joined(self.parts)

    def read(self, start: int = 0, count: int | None = None) -> Samples:
        """Samples as stored, parts end to end; fewer than `count` only at the end."""
        left = max(len(self) - start, 0)
        return self._whole.read(start, left if count is None else min(count, left))

    def chunks(
        self,
    ) -> Iterator[Samples]:
        return (self.read(start, CHUNK) for start in range(0, len(self), CHUNK))

    @property
    def captures(self) -> dict[int, float | None]:
        """The first sample and the centre frequency of each part."""
        starts = np.cumsum(self._lengths) - self._lengths
        return {
            int(start): self.frequency_hz if part.frequency_hz is None else part.frequency_hz
            for start, part in zip(starts, self.parts, strict=True)
            if part.length
        }

    @cached_property
    def unit_gain(self) -> np.float32:
        """The factor that brings the recording as a whole to unit power."""
        energy, bad = 0.0, 0
        for chunk in self.chunks():
            samples, count = scrubbed(chunk)
            energy += float(np.square(samples.view(np.float32), dtype=np.float64).sum())
            bad += count
        if not energy:
            raise RfsepError(f"{self.name} holds only zeros")
        if bad:
            log.warning("%s: %d samples are NaN or infinite, and count as zero", self.name, bad)
        return np.float32((len(self) / energy) ** 0.5)

    def require(self, count: int) -> None:
        longest = max(part.length for part in self.parts)
        if longest < count:
            raise RfsepError(
                f"{self.name} is too short: {count:,} unbroken samples are needed, "
                f"and it has {longest:,}"
            )

    def piece(self, rng: Generator, count: int) -> Samples:
        """A random piece at a random phase, scaled as the challenge's protocol has it."""
        ends = np.cumsum(np.maximum(self._lengths - count + 1, 0))
        if not ends[-1]:
            self.require(count)
        position = rng.integers(ends[-1])
        index = int(np.searchsorted(ends, position, "right"))
        start = int(position - (ends[index - 1] if index else 0))
        turn = np.complex64(self.unit_gain * np.exp(2j * np.pi * rng.random()))
        return scrubbed(self.parts[index].read(start, count))[0] * turn

    @cached_property
    def _lengths(self) -> Array:
        return np.array([part.length for part in self.parts])

    def split(self, count: int) -> tuple["Recording", "Recording"]:
        """Training and validation parts, both at this recording's scale, for pieces of `count`.

        An eighth is held out, spread along the recording so that it sees what the rest sees.
        """
        size = max(len(self) // 64, 2 * count)
        blocks = [
            part.cut(start, part.length if start + 2 * size > part.length else start + size)
            for part in self.parts
            if part.length >= count
            for start in range(0, max(part.length - size, 0) + 1, size)
        ]
        if len(blocks) < 2:
            self.require(4 * count)
        held_out = range(min(4, len(blocks) - 1), len(blocks), 8)
        halves = (
            replace(self, parts=[b for i, b in enumerate(blocks) if i not in held_out]),
            replace(self, parts=[blocks[i] for i in held_out]),
        )
        for half in halves:
            vars(half)["unit_gain"] = self.unit_gain
        return halves

    def fingerprints(self) -> list[str]:
        """Digests of up to 256 runs of samples, the same under any name, container or scale."""
        digests = set()
        for part in self.parts[:: -(-len(self.parts) // 128)]:
            for start in (0, part.length // 2):
                head = part.read(start, min(4096, part.length - start)).view(np.float32)
                if np.count_nonzero(head) > 256:
                    digests.add(hashlib.sha256(np.packbits(head > 0).data).hexdigest()[:12])
        return sorted(digests)
