"""Finds the SOI in a coarse view, with no separator: a guess, then tracking outwards from it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rfsep.arrays import Samples
from rfsep.receiver.baseband import Baseband
from rfsep.receiver.identity import Identity, identify
from rfsep.receiver.lines import Guess
from rfsep.receiver.search_carrier import search_carrier
from rfsep.receiver.search_ofdm import search_ofdm
from rfsep.receiver.statistics import Sliced, sliced
from rfsep.receiver.sync import MAX_CLOCK_ERROR, Sync
from rfsep.receiver.tracking import Fit, track
from rfsep.receiver.views import View
from rfsep.waveforms import Waveform
from rfsep.waveforms.ofdm import Ofdm
from rfsep.waveforms.single_carrier import SingleCarrier

FEWEST_SYMBOLS = 400  # of a lock; a packet has 560 or more
GUESSES = 4  # that are followed up, in each view
ALIAS = 0.6  # of the strength of another in its span, under which a guess is only an alias of that
CERTAIN = 18.0  # a line's strength, that chance reaches in one window of a thousand
UNTRACKED_GAINS = 0.7, 0.45  # of the RMS of such noisy symbols, that may be the SOI's
GROWTH = 2  # times its own length that a lock is extended by, to each side, at a step
STEPS = 6
ALIASES = 5  # of the frequency, that are stepped through


class Candidate(NamedTuple):
    sync: Sync
    start: float
    stop: float
    """The times between which the view shows a signal that is in step with it."""
    evidence: float
    """0 if it is only a spectral line, which could not be tracked in the view."""
    identity: Identity

    def is_less_of(self, other: "Candidate") -> bool:
        """Whether it is the same signal, in a view that shows it less clearly."""
        waveform, middle = self.sync.waveform, (self.start + self.stop) / 2
        cycles = (
            (self.sync.cfo - other.sync.cfo) * waveform.duration * waveform.constellation.symmetry
        )
        is_alias = abs(cycles - round(cycles)) < 0.01
        return is_alias and other.start < middle < other.stop and self.evidence < other.evidence


def acquire(view: View, start: int, waveform: Waveform, reach: float) -> Iterator[Candidate]:
    """The strongest first. The view begins at baseband time `start`."""
    if isinstance(waveform, Ofdm):
        guesses = search_ofdm(view, waveform, reach)
    else:
        assert isinstance(waveform, SingleCarrier)
        guesses = search_carrier(view, waveform, reach)
    tried: list[Guess] = []
    untracked: list[Guess] = []
    found: list[Candidate] = []
    for guess in sorted(guesses, key=lambda one: -one.strength):
        is_known = any(one.start < start + guess.at < one.stop for one in found)
        is_alias = any(
            one.span == guess.span and guess.strength < ALIAS * one.strength for one in tried
        )
        if len(tried) < GUESSES and not (is_known or is_alias):
            tried.append(guess)
            span = start + guess.span.start, start + guess.span.stop
            baseband = Baseband(guess.samples, start)
            candidate = _followed(baseband, _sync_of(guess, start, waveform), *span)
            if candidate and not (view.is_uneven and candidate.identity.objection):
                found += [candidate] * (not candidate.identity.objection)
                yield candidate._replace(sync=replace(candidate.sync, dc=view.dc))
            elif guess.strength > CERTAIN and 2 * len(guess.span) > len(view.samples):
                untracked.append(guess)
    # The view may be too noisy to slice, and yet the separator's output clean enough.
    if view.soi_power:
        trials = [(guess, (view.soi_power / waveform.power) ** 0.5) for guess in untracked]
    else:
        trials = [(one, share * one.gain) for one in untracked[:1] for share in UNTRACKED_GAINS]
    for guess, gain in [] if found else trials:
        sync = replace(_sync_of(guess, start, waveform), dc=view.dc, gain=gain)
        times = start + guess.span.start, start + guess.span.stop
        yield Candidate(sync, *times, 0.0, Identity(is_ambiguous=True))


def _sync_of(guess: Guess, start: int, waveform: Waveform) -> Sync:
    covariance = (0.3 * waveform.symbol_length) ** 2, 0.0, (MAX_CLOCK_ERROR / 2) ** 2
    sync = Sync(waveform, start + guess.at, guess.clock_error, guess.phase, guess.cfo)
    return replace(sync, gain=guess.gain, covariance=covariance)


def _followed(baseband: Baseband, sync: Sync, start: float, stop: float) -> Candidate | None:
    """At the alias of its frequency that fits best, and as far to each side as it goes."""
    waveform = sync.waveform
    for _ in range(ALIASES):
        if not (grown := _grown(baseband, sync, start, stop)):
            return None
        fit, samples, found = grown
        sure = fit.lock.sure
        if len(sure) * waveform.carriers < FEWEST_SYMBOLS:
            return None
        identity = identify(waveform, samples, found, sure)
        if not identity.is_alias:
            break
        sync = identity.moved(fit.sync)
    times = fit.sync.time(sure.start), fit.sync.time(sure.stop)
    return None if identity.is_alias else Candidate(fit.sync, *times, fit.lock.evidence, identity)


def _grown(
    baseband: Baseband, sync: Sync, start: float, stop: float
) -> tuple[Fit, Samples, Sliced] | None:
    """The last fit, with the corrected samples and the symbols that it was made from."""
    waveform, prior = sync.waveform, sync
    for step in range(STEPS):
        start, stop = max(start, baseband.start), min(stop, baseband.stop)
        sync = sync.moved(start + sync.spacing / 2)
        prior = prior.moved(sync.at + sync.spacing / 2)
        samples = sync.corrected(baseband, 0, max(int(stop - sync.at), 0))
        modem = waveform.modem(0, len(samples), tapered=True)
        found = sliced(waveform, modem.demodulate(samples)[: modem.whole])
        if not (fit := track(sync, prior, found, range(len(found.symbols)))):
            # A phase that is half way between two points hides the constellation from the slicer.
            if step:
                return None
            sync = replace(sync, phase=sync.phase + np.pi / waveform.constellation.symmetry)
            continue
        possible, is_settled, sync = fit.lock.possible, fit.mismatch < 2, fit.sync
        early = possible.start < 4 and start > baseband.start
        late = possible.stop > len(found.symbols) - 4 and stop < baseband.stop
        if is_settled and not (early or late):
            break
        if step:
            extent = GROWTH * len(possible) * sync.spacing
            start, stop = start - early * extent, stop + late * extent
    return (fit, samples, found) if fit else None
