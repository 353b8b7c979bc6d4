"""A slowly varying quantity, smoothed between its measurements and predicted beyond them."""

import numpy as np

from rfsep.arrays import Array

HISTORY = 64  # measurements
UNIT = 40_960.0  # samples; times are in these


class Track:
    """Gaussian-process regression: a quadratic trend, plus a slope that walks at random.

    That is a Kalman smoother for a drifting oscillator, in a form where a window's measurements
    can be replaced when the window is done again. `wander` lists the variances, over one `UNIT`,
    that the walk may have; the likeliest is used, so the bandwidth follows the radio's stability.
    """

    def __init__(
        self,
        at: float,
        value: float,
        slope: float,
        spread: tuple[float, float],
        wander: tuple[float, ...],
    ) -> None:
        """Starts as a line. `spread` is the prior deviation of slope and curvature, per `UNIT`."""
        self._line = at, value, slope
        self._spread, self._wanders, self._wander = spread, wander, wander[0]
        self._points = np.empty((0, 3))  # time, value less the line, variance
        self._fit: tuple[float, Array, Array] | None = None
        self._latest = at, value
        self._updates = 0

    def __call__(self, times: Array) -> Array:
        at, value, slope = self._line
        values = value + slope * (times - at)
        if self._fit:
            origin, knots, weights = self._fit
            values += self._covariance((times - origin) / UNIT, knots, self._wander) @ weights
        return np.asarray(values)

    def roughly(self, time: float) -> float:
        """Quickly, and sanely however far ahead: the value at the last measurement, carried on."""
        return self._latest[1] + self._line[2] * (time - self._latest[0])

    def update(self, since: float, times: Array, values: Array, variances: Array) -> None:
        """Replace all measurements from `since` on with these."""
        at, value, slope = self._line
        new = np.stack([times, values - value - slope * (times - at), variances], 1)
        points = np.concatenate([self._points[self._points[:, 0] < since], new])[-HISTORY:]
        if not len(points):
            return
        if self._fit and len(points) == HISTORY:
            # Move the line to the data, so that the priors stay priors on small things.
            ends = points[[0, -1], 0]
            offsets = self(ends) - value - slope * (ends - at)
            tilt = (offsets[1] - offsets[0]) / (ends[1] - ends[0])
            points[:, 1] -= offsets[0] + tilt * (points[:, 0] - ends[0])
            self._line = ends[0], value + slope * (ends[0] - at) + offsets[0], slope + tilt
        self._points, origin = points, points[0, 0] - UNIT
        knots, noise = (points[:, 0] - origin) / UNIT, np.diag(points[:, 2])

        def surprise(wander: float) -> float:
            covariance = self._covariance(knots, knots, wander) + noise
            misfit = points[:, 1] @ np.linalg.solve(covariance, points[:, 1])
            return float(misfit + np.linalg.slogdet(covariance)[1])

        if len(self._wanders) > 1 and (self._updates < 16 or self._updates % 8 == 0):
            self._wander = min(self._wanders, key=surprise)
        self._updates += 1
        covariance = self._covariance(knots, knots, self._wander) + noise
        self._fit = origin, knots, np.linalg.solve(covariance, points[:, 1])
        self._latest = points[-1, 0], float(self(points[-1:, 0])[0])

    def _covariance(self, a: Array, b: Array, wander: float) -> Array:
        slope, curvature = self._spread
        product, least = np.outer(a, b), np.maximum(np.minimum.outer(a, b), 0)
        walk = least * (product / 2 - least * least / 6)
        return np.asarray(100 + slope**2 * product + (curvature * product) ** 2 + wander * walk)
