"""Bursts from several senders, each with its own channel, carrier offset and timing.

One model is fitted to them all, and finds the commonest. What it cannot decide goes to another.
An interferer that restarts counts as two senders.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from rfsep.arrays import Array, Floats, Samples, percentile, power, squared
from rfsep.detection.belief import Belief, Spectrogram
from rfsep.dsp.filters import moving_average
from rfsep.interferers.base import Interferer

MOST_STATIONS = 3
DECIDED = 0.6  # of the first model's clarity on its better packets, for a packet to stay with it
LOUD = 0.1  # of the mean power, from which a packet is on
WORTHWHILE = 0.03  # of the samples, that must be left for another model
AHEAD = 0.1  # nats by which it must then be the clearer
BRIEF = 33  # samples


class Station(Interferer):
    @abstractmethod
    def clarities(self) -> Floats:
        """At each sample, that of its packet. Minus infinity where it has none."""


def with_other_stations(
    first: Station, observed: Samples, another: Callable[[Samples], Station | None]
) -> Interferer:
    """`another` fits a model to samples in which some packets have been set to zero."""
    stations, best = [(first, np.ones(len(observed), bool))], first.clarities()
    owners = np.zeros(len(observed), np.int8)
    is_loud = moving_average(squared(observed), BRIEF) > LOUD * power(observed)
    enough = DECIDED * percentile(best[::BRIEF], 75)
    for _ in range(1, MOST_STATIONS):
        is_left = best < enough
        if not enough > 0 or np.mean(is_left & is_loud) < WORTHWHILE:
            break
        if not (station := another(observed * is_left)):
            break
        clarities = station.clarities()
        is_its = is_left & (clarities > np.maximum(best, 0) + AHEAD)
        if np.mean(is_its) < WORTHWHILE / 3:
            break
        owners[is_its], best[is_its] = len(stations), clarities[is_its]
        stations.append((station, is_left))
    if len(stations) == 1:
        return first
    # Other senders' packets have pulled each one's carrier offset and channel.
    for index, (station, shown) in enumerate(stations):
        if np.mean(owners[shown & is_loud] != index) > WORTHWHILE:
            stations[index] = another(observed * (owners == index)) or station, owners == index
    return _Stations(stations, owners)


class _Stations(Interferer):
    """Each model comes with the samples that it was shown. `owners` says whose each one is."""

    def __init__(self, stations: list[tuple[Station, Array]], owners: Array) -> None:
        self._stations, self._owners, first = stations, owners, stations[0][0]
        self.constellation, self.snr_db = first.constellation, first.snr_db
        self.is_dense = any(station.is_dense for station, _ in stations)
        self.clarity = max(station.clarity for station, _ in stations)
        if first.impulses is not None:
            self.impulses = np.choose(owners, [station.impulses for station, _ in stations])

    def update(self, observed: Samples, noise: Spectrogram) -> Belief:
        beliefs = [station.update(observed * shown, noise) for station, shown in self._stations]
        self.floor, (_, times, frequencies, _) = self._stations[0][0].floor, beliefs[0].variance
        owners = self._owners.take(times.astype(int), mode="clip")[:, None]
        variance = np.choose(owners, [one.variance.at(times, frequencies) for one in beliefs])
        mean = np.choose(self._owners, [one.mean for one in beliefs])
        return Belief(mean, Spectrogram(variance, times, frequencies))

    def estimate(self) -> Samples:
        return np.choose(self._owners, [station.estimate() for station, _ in self._stations])

    def clarity_under_soi(self) -> float:
        return min(station.clarity_under_soi() for station, _ in self._stations)
