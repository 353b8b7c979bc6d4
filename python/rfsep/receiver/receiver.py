"""The receiver: a raw capture in, the SOI and its bits out."""

import time
from collections import deque
from concurrent.futures import Future, wait
from dataclasses import replace

import numpy as np

from rfsep.arrays import Samples, as_complex, interleaved
from rfsep.errors import RfsepError, check_range
from rfsep.receiver.acquisition import SPAN
from rfsep.receiver.buffer import SampleBuffer
from rfsep.receiver.reception import Reception
from rfsep.receiver.synchroniser import Synchroniser
from rfsep.separators.base import Separator
from rfsep.separators.linear import has_linear_stage
from rfsep.separators.pipeline import Pipeline
from rfsep.separators.stream import MAX_WINDOW
from rfsep.threads import Workers
from rfsep.waveforms import FRAME, Waveform
from rfsep.waveforms.constellation import QPSK
from rfsep.waveforms.packets import Depacketiser

LIVE_BACKLOG = 6 * SPAN  # samples; enough to ride out an acquisition at a few MS/s
STEPS, LIVE_STEPS = 6, 2  # of the synchroniser, at most, before its results are handed over


def can_receive(waveform: Waveform) -> bool:
    is_known = has_linear_stage(waveform) if waveform.carriers == 1 else waveform.duration == 80
    return is_known and waveform.constellation == QPSK and not waveform.differential


class Receiver(Pipeline[Reception]):
    """Owns gain, frequency, timing and phase, so that the separator sees a nominal SOI.

    `rate_ratio` is the input's sample rate over the waveform's. Without `packets`, results may be
    a quarter turn out. With it they are not, and `llr` holds the payloads alone. With `live`,
    samples that there is no time for are shed.
    """

    def __init__(
        self,
        separator: Separator,
        window: int = FRAME,
        *,
        rate_ratio: float = 1.0,
        packets: bool = False,
        live: bool = False,
        threads: int = 0,
    ) -> None:
        super().__init__()
        check_range("window", window, 1, MAX_WINDOW)
        check_range("threads", threads, 0, 256)
        waveform = separator.waveform
        if not (waveform and can_receive(waveform)):
            raise RfsepError(
                "the receiver needs QPSK symbols with no differential code: ofdm, or one carrier "
                "at 2, 4, 8, 16, 32 or 64 samples a symbol"
            )
        self.waveform, self._live, self._threads = waveform, live, threads
        self._buffer = SampleBuffer(rate_ratio)
        self._sync = Synchroniser(waveform, self._buffer, window)
        self._depacketiser = Depacketiser(waveform) if packets else None
        # The synchroniser has a thread to itself, so that acquisition never holds up the input.
        self._control = Workers(1, "rfsep-sync")
        self._turns: deque[Future[tuple[list[Reception], int]]] = deque()
        self._finished = False
        self.given_up = 0
        """While unlocked, the time at the SOI's clock before which nothing more will come."""
        self.switch(separator)
        self._apply_switch()

    @property
    def locked(self) -> bool:
        return self._sync.locked and not self._sync.on_trial

    @property
    def rate_ratio(self) -> float:
        return self._buffer.ratio

    @property
    def room(self) -> int:
        wanted = self._sync.needs(self._live) + 3 * STEPS * max(self.hop, SPAN)
        return int(max(wanted - (0 if self._live else self._sync.backlog), 0) * self.rate_ratio)

    @property
    def busy(self) -> bool:
        return bool(self._turns) or self._can_step()

    def switch(self, separator: Separator) -> None:
        self.separator = separator

    def finish(self) -> None:
        self._finished = True

    def pop(self, timeout: float | None = 0) -> list[Reception]:
        self._queue_turns()
        if not (self._turns and wait([self._turns[0]], timeout).done):
            return []
        receptions, self.given_up = self._turns.popleft().result()
        self.load.seconds = self._sync.seconds + max(self._waited_s, 0)
        self._queue_turns()
        if receptions:
            self._note_latency(receptions[-1].offset)
        return [self._unpacked(reception) for reception in receptions]

    def _accept(self, samples: Samples) -> None:
        self._buffer.append(samples)

    def _can_step(self) -> bool:
        return self._sync.backlog >= (
            self.waveform.period if self._finished else self._sync.needs(self._live)
        )

    def _queue_turns(self) -> None:
        # With a second one waiting, the synchroniser does not idle while results are copied out.
        while len(self._turns) < 2 and self._can_step():
            self._turns.append(self._control.submit(self._advance))

    def _apply_switch(self) -> None:
        self.load.threads = self.separator.thread_count(self._threads)
        self._sync.use(self.separator, self.load.threads)
        self.hop, self.load.samples = self._sync.hop, 0
        self._sync.seconds = self._waited_s = 0.0

    def _advance(self) -> tuple[list[Reception], int]:
        sync, receptions = self._sync, []
        if self.separator is not sync.separator:
            self._apply_switch()
        excess = sync.backlog - sync.needs(self._live)
        if self._live and excess > max(LIVE_BACKLOG, sync.depth * sync.hop):
            self.load.shed_windows += excess // sync.hop
            receptions = sync.skip(excess // sync.hop * sync.hop)
        before, began, spent = sync.done, time.perf_counter(), sync.seconds
        for _ in range(LIVE_STEPS if self._live else STEPS):
            if not self._can_step() or self.separator is not sync.separator:
                break
            # Only when it cannot be put off, or the last windows would depend on when the end came.
            sync.ended = self._finished and sync.backlog < sync.needs(self._live)
            receptions += sync.step()
        if excess > sync.hop:  # with windows to do, the workers' waiting is part of the cost
            elapsed = time.perf_counter() - began
            self._waited_s += self.load.threads * elapsed - (sync.seconds - spent)
        self.load.samples += round((sync.done - before) * self.rate_ratio)
        return receptions, 0 if sync.locked else sync.done

    def _unpacked(self, reception: Reception) -> Reception:
        depacketiser = self._depacketiser
        if depacketiser is None:
            return reception
        if reception.acquired or reception.shed:
            depacketiser.restart()
        packets = () if reception.shed else tuple(depacketiser.push(reception.llr))
        llr = np.concatenate([np.empty(0, np.float32), *(packet.llr for packet in packets)])
        reception = replace(reception, llr=llr, packets=packets)
        if depacketiser.correction == 1 or reception.shed:
            return reception
        turn = np.complex64(depacketiser.correction)
        turned = interleaved(as_complex(reception.symbol_llr) * turn)
        return replace(reception, estimate=reception.estimate * turn, symbol_llr=turned)
