"""Raw samples from standard input or a FIFO, which can be read only once."""

import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from rfsep.arrays import Samples
from rfsep.errors import RfsepError
from rfsep.files import STANDARD_STREAM
from rfsep.recordings.names import rate_and_frequency
from rfsep.recordings.raw import FORMATS, as_samples, named_type, sample_type
from rfsep.recordings.recording import CHUNK
from rfsep.recordings.signatures import HEAD, container_of

log = logging.getLogger(__name__)

FIRST_BYTES = 4096  # by which the contents are judged


class Pipe:
    """Has what the commands use of a `Recording`. Memory does not grow with its length."""

    is_stack = False

    def __init__(
        self,
        path: Path,
        format: str | None = None,
        sample_rate: float | None = None,
        resample_to: float | None = None,
    ) -> None:
        self._path, self._format, self.files = path, format, (path,)
        self.name = "standard input" if path == STANDARD_STREAM else str(path)
        named_type(path, format)
        stated_rate, self.frequency_hz = rate_and_frequency(path)
        self._input_rate = sample_rate or stated_rate
        if resample_to and not self._input_rate:
            raise RfsepError(f"{self.name} does not state its sample rate; give --rate")
        self.sample_rate = resample_to or self._input_rate

    def chunks(self) -> Iterator[Samples]:
        if not (self.sample_rate and self._input_rate) or self.sample_rate == self._input_rate:
            return self._raw_chunks()
        from rfsep.dsp.resampling import Resampler

        return Resampler(self._input_rate, self.sample_rate).stream(self._raw_chunks())

    def _raw_chunks(self) -> Iterator[Samples]:
        standard = self._path == STANDARD_STREAM
        with nullcontext(sys.stdin.buffer) if standard else self._path.open("rb") as file:
            if not (data := file.read(FIRST_BYTES)):
                raise RfsepError(f"{self.name} is empty")
            if container := container_of(data[:HEAD]):
                raise RfsepError(
                    f"{self.name} is in {container} format, but a pipe must carry raw samples; "
                    "save it as a file first"
                )
            component = np.dtype(FORMATS[sample_type(self._path, self._format, data)])
            while True:
                whole = len(data) - len(data) % (2 * component.itemsize)
                yield as_samples(np.frombuffer(data[:whole], component))
                data = data[whole:]
                if not (more := file.read1(8 * CHUNK)):  # type: ignore[union-attr]
                    break
                data += more
        if data:
            log.warning("%s ended within a sample, which is left out", self.name)
