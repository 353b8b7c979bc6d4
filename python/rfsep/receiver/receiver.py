"""The receiver: a raw capture in, the SOI and its bits out."""

import math
import time
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from rfsep.arrays import Samples, power
from rfsep.receiver.baseband import Tuning
from rfsep.receiver.diagnosis import diagnose
from rfsep.receiver.framing import Framer
from rfsep.receiver.layout import Layout, receivable
from rfsep.receiver.reception import Reception
from rfsep.receiver.segment import Segment
from rfsep.receiver.stitching import State, Stitcher
from rfsep.receiver.synchroniser import Memory, synchronise
from rfsep.separators.base import Separator
from rfsep.separators.scheduler import Done, Scheduler
from rfsep.threads import finished
from rfsep.waveforms import FRAME
from rfsep.windower import Window, Windower

BATCH = 6  # windows in a row on one thread, of which all but the first are predicted from the last


class _Outcome(NamedTuple):
    """Of a window."""

    kept: range
    segments: list[Segment] | None
    """None if it was shed."""
    samples: Samples | None = None


class Receiver(Scheduler[Reception]):
    """Owns gain, frequency, timing and phase, so that the separator sees a nominal SOI.

    `rate_ratio` is the input's sample rate over the waveform's. `offset` and `search` are in
    cycles an input sample. Unless the data is PRBS-15 or in `packets`, each lock may be rotated by
    a multiple of the constellation's symmetry. With `packets`, `llr` holds the payloads alone.
    """

    def __init__(
        self,
        separator: Separator,
        window: int = FRAME,
        *,
        rate_ratio: float = 1.0,
        offset: float = 0.0,
        search: float = 0.0,
        invert: bool = False,
        packets: bool = False,
        live: bool = False,
        threads: int = 0,
    ) -> None:
        super().__init__(Windower(window, 0, 1), live, 0, threads)
        self.waveform = receivable(separator.waveform)
        # A file's results must not depend on timing, so its batches are always full.
        self._window, self._packets, self._eager = window, packets, live
        self._stitcher = Stitcher(self.waveform, packets)
        self._framer = Framer(self.waveform, packets)
        self._loudest: Samples = np.empty(0, np.complex64)
        self._earlier: deque[Future[Done]] = deque()
        self.tuning = Tuning(rate_ratio, offset, search, invert)
        self._locked, self.given_up = False, 0
        """While unlocked, the input sample before which nothing more will come."""
        self.switch(separator)

    @property
    def locked(self) -> bool:
        """Shedding does not count against it, nor does the end of the stream."""
        return self._locked

    def switch(self, separator: Separator) -> None:
        layout = Layout.of(separator, self._window, self._packets)
        separator.suit(layout.length, lone=True)
        separator.prepare(layout.length, 1)
        self._lay_out(separator, layout)

    def tune(self, tuning: Tuning) -> None:
        """From the next window on."""
        before, self.tuning, self._loudest = self.tuning, tuning, self._loudest[:0]
        if self.tuning.ratio != before.ratio:
            self._lay_out(self.separator, self._layout)

    def diagnosis(self, sample_rate: float = 0.0) -> str:
        """The likely reason why there has been no lock. It takes as long as many windows."""
        if self._framer.unframed:
            return "the signal carries no packets; for its bare bits, turn packets off"
        return diagnose(self._loudest, self.separator, self._layout, self.tuning, sample_rate)

    def finish(self) -> None:
        super().finish()
        self._jobs.append((finished(Done([None])), range(0), True))

    def _lay_out(self, separator: Separator, layout: Layout) -> None:
        ratio = self.tuning.ratio
        length = int((layout.length - layout.slack) * ratio)
        context = math.ceil(layout.context * ratio)
        self._arrange(separator, length, context, BATCH)
        self._windower.margin = math.ceil(layout.margin * ratio)
        self._layout, self._windower.history = layout, math.ceil(layout.history * ratio)

    def _note(self, window: Window) -> Tuning:
        return self.tuning

    def _start(self, batch: list[tuple[Window, Any]]) -> Future[Done]:
        threads, earlier = self.load.threads, [*self._earlier][::-1]
        if self._live:
            known, running = [job for job in earlier if job.done()], []
        else:
            # Each thread's last job is done, or nearly, by the time that it comes to this one. At
            # the start they all wait for the first, which saves them a search.
            known, running = earlier[threads - 1 :] or earlier[-1:], earlier[: min(threads - 1, 1)]
        job = self._run(_receive, self.separator, self._layout, batch, known, running)
        self._earlier.append(job)
        while len(self._earlier) > (3 if self._live else 2) * threads - (not self._live):
            self._earlier.popleft()
        return job

    def _shed(self, window: Window) -> _Outcome:
        return _Outcome(window.kept, None)

    def _deliver(self, outputs: list[Any]) -> list[Reception]:
        out = []
        for outcome in outputs:
            if outcome is None:
                stitched = self._stitcher.finish()
            elif outcome.segments is None:
                stitched = self._stitcher.shed(outcome.kept.stop)
            else:
                stitched = self._stitcher.push(outcome.segments, outcome.kept.stop)
                if not outcome.segments and power(outcome.samples) > power(self._loudest):
                    self._loudest = outcome.samples
            out += [framed for one in stitched for framed in self._framer.push(one)]
            if outcome and outcome.segments is not None:
                self._locked = self._stitcher.state is State.LOCKED and not self._framer.is_astray
            if self._stitcher.state is State.UNLOCKED:
                out += self._framer.finish()
            # The next window may yet look back through this one.
            self.given_up = (
                0 if self.locked or outcome is None else max(outcome.kept.start - self.hop, 0)
            )
        return out


def _receive(
    separator: Separator,
    layout: Layout,
    batch: list[tuple[Window, Tuning]],
    known: list[Future[Done]],
    running: list[Future[Done]],
) -> Done:
    """`known` are earlier jobs, the latest first. `running` may hold the one just before."""

    def best_of(jobs: list[Future[Done]]) -> Memory:
        memories: list[tuple[Separator, Memory]] = [job.result().memory for job in jobs]
        user, memory = min(
            memories, key=lambda one: not one[1].is_in_lock, default=(separator, Memory())
        )
        return memory if user is separator else memory._replace(separator=None)

    def received(memory: Memory, seconds: float) -> Done:
        began, outcomes = time.perf_counter(), []
        for window, tuning in batch:
            segments, memory = synchronise(separator, layout, window, tuning, memory)
            outcomes.append(_Outcome(window.kept, segments, window.samples))
        return Done(outcomes, seconds + time.perf_counter() - began, (separator, memory))

    done = received(best_of(known), 0.0)
    # A signal that is too faint to be found again can still be followed.
    if not done.outputs[0].segments and (latest := best_of(running)).is_in_lock:
        done = received(latest, done.seconds)
    known.clear()  # or each job would keep all earlier ones alive
    running.clear()
    return done
