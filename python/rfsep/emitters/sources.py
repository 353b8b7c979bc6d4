"""One name for any interferer: a recording's path, or `gen:FAMILY[:VARIANT]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from rfsep.arrays import Samples
from rfsep.errors import RfsepError, check_choice
from rfsep.recordings import Part, Recording, open_recording

GENERATED_SAMPLES = 1 << 20
SCENE_COUNT = 16  # in a recording of `gen:any`


@dataclass(frozen=True)
class Generated:
    """A variant is one radio, with fixed rates, offset and channel. `any` without one is all."""

    family: str
    variant: int | None

    @staticmethod
    def parse(source: object) -> "Generated | None":
        if not (isinstance(source, str) and source.startswith("gen:")):
            return None
        from rfsep.emitters.families import FAMILIES, SCENES  # SciPy is slow to import

        match = re.fullmatch(r"gen:(\w+)(?::(\d{1,9}))?", source)
        if not match:
            raise RfsepError(f"{source!r} is not of the form gen:FAMILY or gen:FAMILY:NUMBER")
        check_choice("the emitter family", match[1], [*FAMILIES, *SCENES, "white"])
        return Generated(match[1], None if source[4:] in SCENES else int(match[2] or 0))

    def __call__(self, data: Generator, count: int) -> Samples:
        from rfsep.emitters.families import generate

        radio = data if self.variant is None else np.random.default_rng(self.variant)
        return generate(self.family, radio, data, count)


def reading_options(options: Any) -> dict[str, Any]:
    """The arguments of `open_recording`, from anything that holds the command line's."""
    return {"format": options.format, "sample_rate": options.rate, "resample_to": options.resample}


def open_source(
    source: str | Path | Sequence[str | Path] | Recording,
    format: str | None = None,
    sample_rate: float | None = None,
    resample_to: float | None = None,
    seed: int = 0,
) -> Recording:
    """As `open_recording`, but a generated emitter will do too. `seed` picks the data it sends."""
    if isinstance(source, Recording):
        return source
    name = source if isinstance(source, str | Path) or len(source) != 1 else source[0]
    if emitter := Generated.parse(name):
        data = np.random.default_rng([seed, 1])
        count = SCENE_COUNT if emitter.variant is None else 1
        parts = [Part.of(emitter(data, GENERATED_SAMPLES // count)) for _ in range(count)]
        return Recording(str(name), parts)
    return open_recording(source, format, sample_rate, resample_to)
