"""What the separating blocks share: a threaded engine, its load, and switching models."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pmt
from gnuradio import gr

from rfsep.receiver import Receiver
from rfsep.separators import Separator, Stream

from .block import Block

Engine = TypeVar("Engine", Stream, Receiver)

PATIENCE_S = 0.005  # the longest wait for a window before looking at the input again
FULL_PATIENCE_S = 0.1  # and while no input could be taken anyway
STATUS_INTERVAL_S = 0.25


class StreamingBlock(Block, Generic[Engine]):
    """Has the message ports `method` (in) and `status` (out)."""

    def __init__(
        self,
        method: str | Path | Separator,
        opener: Callable[[str | Path | Separator], Separator],
        outputs: list[str],
        make_engine: Callable[[Separator], Engine],
    ) -> None:
        self._open = opener
        self._separator = self._open(method)
        self._make_engine: Callable[[Separator], Engine] = make_engine
        self._engine: Engine = make_engine(self._separator)
        if "bits" in outputs and not self._separator.waveform:  # a recording has none
            outputs = outputs[:1]
        super().__init__(np.complex64, outputs, lookahead=4 * self._engine.hop * self._engine.batch)
        self._began = self._fed = self._reported = 0.0
        self._listen("method", self.set_method)
        self.message_port_register_out(pmt.intern("status"))
        self._logs = method is not self._separator  # whoever made it knows what it is
        if self._logs:
            gr.logger(self.alias()).info(f"{method} runs on {self.provider()}")

    def set_method(self, method: str | Path | Separator) -> None:
        """Switch at the next window. A method that cannot be used raises, and changes nothing."""
        separator = self._open(method)
        self._make_engine(separator)  # checks it and warms it up, off the streaming thread
        self._separator = separator

    def provider(self) -> str:
        """Where a model runs, by ONNX Runtime's name for that; for other methods, the device."""
        return str(getattr(self._separator, "provider", self._separator.device))

    def samples_per_second(self) -> float:
        """The rate that the separator could sustain, from the time that it has taken so far."""
        return self._engine.load.samples_per_second

    def real_time_factor(self) -> float:
        """That rate over the input's. Below 1, a live stream sheds windows."""
        elapsed = self._fed - self._began
        return (
            self.samples_per_second() * elapsed / self._engine.received
            if self._engine.received
            else 0.0
        )

    def latency_s(self) -> float:
        """How long the oldest sample of the latest window spent in this block."""
        return self._engine.load.latency_s

    def shed_windows(self) -> int:
        return self._engine.load.shed_windows

    def bad_samples(self) -> int:
        """Input samples that were NaN or infinite, and were taken as zero."""
        return self._engine.load.bad_samples

    def _status(self) -> dict[str, Any]:
        getters = (
            self.samples_per_second,
            self.real_time_factor,
            self.latency_s,
            self.shed_windows,
            self.bad_samples,
        )
        return {getter.__name__: getter() for getter in getters}

    def _publish(self, urgent: bool = False) -> None:
        if urgent or time.monotonic() - self._reported > STATUS_INTERVAL_S:
            self._reported = time.monotonic()
            self.message_port_pub(pmt.intern("status"), pmt.to_pmt(self._status()))

    def _feed(self, samples: Any) -> None:
        if self._separator is not self._engine.separator:
            self._engine.switch(self._separator)
        self._fed = time.monotonic()
        if not self._engine.received:
            self._began = self._fed
        was_clean = not self.bad_samples()
        self._engine.push(samples)
        if was_clean and self.bad_samples():
            gr.logger(self.alias()).warn(
                "the input has NaN or infinite samples; they count as zero"
            )

    def _pop(self, idle: bool) -> list[Any]:
        patience = PATIENCE_S if self._engine.room else FULL_PATIENCE_S
        return self._engine.pop(patience if idle else 0)

    def _reset(self) -> None:
        self._engine = self._make_engine(self._separator)

    def _room(self) -> int:
        return self._engine.room

    def _busy(self) -> bool:
        return self._engine.busy

    def _finish(self) -> None:
        self._engine.finish()
