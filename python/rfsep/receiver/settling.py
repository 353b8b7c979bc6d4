"""Separates, measures and corrects one stretch, until that changes little."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rfsep.arrays import power
from rfsep.receiver.attempt import ALWAYS, Attempt, attempt
from rfsep.receiver.baseband import Baseband
from rfsep.receiver.echoes import equaliser
from rfsep.receiver.identity import Identity, carrier_alias, identify, true_alias
from rfsep.receiver.levelling import TOLERANCE_DC, dc_offset, without_dc_step, without_gain_step
from rfsep.receiver.sync import Sync
from rfsep.receiver.tracking import Fit, track
from rfsep.separators.base import Separator
from rfsep.waveforms import Waveform

PASSES = 5  # of the separator, at most
LOOSE = 3.0  # the mismatch that is left as it is where every bit is sure
SURE = 1e-3  # the share of doubtful bits under which that is so
EDGE = 1 / 16  # of a period, that it does without at either end of the stream
SPARE_SYMBOLS = 8  # that the lock test may miss at each end of a burst
STRONGEST_INTERFERER = 1e7  # 70 dB; beyond it, the SOI would be found in rounding errors
SIDELOBE = 1e5  # 50 dB; beyond it, a lock with doubtful bits may be on another signal's sidelobe
CLEAR_ALIAS = 2.0  # standard deviations, by which the mixture must favour another frequency


def around(periods: range, waveform: Waveform) -> range:
    spare = SPARE_SYMBOLS // waveform.carriers
    return range(periods.start - spare, periods.stop + spare)


@dataclass(frozen=True)
class Stretch:
    """`length` samples for the separator, of which only those from `first` to `last` count."""

    separator: Separator
    memory: Any
    """The separator's."""
    baseband: Baseband
    length: int
    anchor: float
    """A time at which the SOI is expected, which tells it from other bursts."""
    first: float = -math.inf
    last: float = math.inf

    def _periods(self, sync: Sync, first: float, last: float) -> range:
        start, stop = math.ceil(sync.period(first) - EDGE), math.floor(sync.period(last) + EDGE)
        return range(max(start, 0), min(stop, sync.waveform.periods(self.length)))

    def settle(self, sync: Sync, prior: Sync, present: range = ALWAYS) -> "Settled | None":
        """None if there is no lock. The samples begin at `sync.at`."""
        baseband, waveform = self.baseband, sync.waveform
        recorded = self._periods(sync, baseband.start, baseband.stop)
        if present is ALWAYS and len(recorded) < waveform.periods(self.length) - 1:
            present = recorded
        for remaining in reversed(range(PASSES)):
            done = attempt(self.separator, baseband, sync, self.length, self.memory, present)
            periods = self._periods(
                sync, max(self.first, baseband.start), min(self.last, baseband.stop)
            )
            reading = done.reading
            prefix = reading.prefix_log_odds(waveform)
            if not (
                fit := track(
                    sync,
                    prior,
                    reading.found,
                    periods,
                    prefix,
                    done.witness,
                    round(sync.period(self.anchor)),
                )
            ):
                return None
            sure, possible, _ = fit.lock
            fit = fit._replace(sync=replace(fit.sync, dc=dc_offset(done, possible)))
            mismatch = max(fit.mismatch, abs(fit.sync.dc - sync.dc) / (TOLERANCE_DC * sync.gain))
            is_doubtful = remaining and done.doubt(possible) > SURE
            is_burst = is_doubtful and len(around(possible, waveform)) < min(
                len(present), len(periods)
            )
            is_longer = remaining and (sure.start < present.start or sure.stop > present.stop)
            if is_burst or is_longer:
                present = around(possible, waveform)
            elif mismatch < (1 if is_doubtful else LOOSE):
                strongest = SIDELOBE if done.doubt(possible) > 0.5 else STRONGEST_INTERFERER
                is_plausible = power(done.mixture[::16]) < strongest
                return Settled(self, done, fit, periods) if is_plausible else None
            sync = fit.sync
        return None


class Settled(NamedTuple):
    stretch: Stretch
    attempt: Attempt
    fit: Fit
    periods: range
    """Those that were looked at."""

    def identity(self, aliases_only: bool = False) -> Identity:
        done, check = self.attempt, true_alias if aliases_only else identify
        found = done.witness or done.reading.found
        waveform, sure = done.sync.waveform, self.fit.lock.sure
        identity = check(waveform, done.reading.cleaned, found, sure)
        if identity.is_alias or waveform.carriers > 1 or done.reading.cleaned is done.mixture:
            return identity
        # What the separator has cleaned leans towards the frequency that it was given.
        unbiased = carrier_alias(waveform, done.mixture, found, sure, CLEAR_ALIAS)
        return unbiased if unbiased.is_alias else identity

    def levelled(self) -> "Settled":
        """With a step in the radio's DC offset or gain undone, if that makes the lock better."""
        stretch, done, fit, periods = self
        if len(fit.lock.possible) == len(periods) and done.doubt(periods) < SURE:
            return self
        levelled = without_dc_step(stretch.baseband, done, periods)
        if not (levelled := levelled or without_gain_step(stretch.baseband, done, fit)):
            return self
        baseband, sync = levelled
        trial = replace(stretch, baseband=baseband).settle(sync, sync, done.present)
        return trial if trial and trial.fit.lock.evidence > fit.lock.evidence else self

    def equalised(self) -> "Settled":
        """Equalising the SOI gives the interferer echoes, so it has to prove its worth."""
        done, sure = self.attempt, self.fit.lock.sure
        if done.doubt(sure) < SURE or (response := equaliser(done, sure)) is None:
            return self
        sync = self.fit.sync.equalised(response)
        trial = self.stretch.settle(sync, sync, done.present)
        return trial if trial and trial.attempt.doubt(sure) < 0.95 * done.doubt(sure) else self
