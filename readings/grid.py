"""Where samples stand in time, and what value each signal has there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from livesysid.readings.errors import ReadingError
from livesysid.readings.series import NEVER, SECOND, Floats, Mask, Readings, Whole, key
from livesysid.schema import limits
from livesysid.schema.readings import LATENESS

SHORTEST, LONGEST = 1e-5, 1e8
"""Sample times, in seconds, that whole microseconds can serve."""


@dataclass(frozen=True)
class Grid:
    """Sample k stands at k times `sample_time`, and its period runs from there to the next sample."""

    inputs: int
    outputs: int
    sample_time: float
    lateness: float = LATENESS
    longest_gap: int = limits.LAG
    """A silence of more periods is counted as a break. For a session, this is its model's largest lag."""

    def __post_init__(self) -> None:
        if not SHORTEST <= self.sample_time <= LONGEST:
            raise ReadingError("sample_time", f"must be from {SHORTEST:g} to {LONGEST:g} s to take readings")

    @cached_property
    def period(self) -> float:
        """In microseconds. 0.1 s is a whole number of them, though its float is not."""
        exact = self.sample_time * SECOND
        return float(round(exact)) if abs(exact - round(exact)) < 1e-12 * exact else exact

    def start(self, periods: Any) -> Whole:
        return np.rint(np.multiply(periods, self.period)).astype(np.int64)  # type: ignore[no-any-return]

    def containing(self, t: Any) -> Whole:
        if self.period.is_integer():
            return np.floor_divide(t, int(self.period))  # type: ignore[no-any-return]
        guess = np.floor(np.divide(t, self.period)).astype(np.int64)
        return guess - (self.start(guess) > t) + (self.start(guess + 1) <= t)  # type: ignore[no-any-return]

    def nearest(self, t: Any) -> Whole:
        return self.containing(np.add(t, int(self.period // 2)))

    def snapped(self, readings: Readings) -> Readings:
        """Where the period is no whole number of microseconds, rounding must not take a reading off the grid."""
        if self.period.is_integer():
            return readings
        t = readings.t
        edge = self.start(self.nearest(t))
        return Readings.of(readings.signal, np.where(np.abs(t - edge) <= 1, edge, t), readings.values)

    def is_input(self, readings: Readings) -> Mask:
        return readings.keys < key(self.inputs, NEVER)

    def periods(self, readings: Readings) -> Whole:
        """The sample that each reading belongs to: an input's period, or the one nearest to an output."""
        return self.containing(readings.t + np.where(self.is_input(readings), 0, int(self.period // 2)))

    def input_means(self, readings: Readings, periods: Whole) -> Floats:
        """For each of these periods, the mean of the value that each input held, over the time that it was good.

        The readings are settled inputs, and every one from the first period on lies in one of the periods.
        """
        signals = np.arange(self.inputs)
        held = Readings.joined(Readings.of(signals, NEVER, np.full(self.inputs, np.nan)), readings).settled()
        starts = self.start(periods)
        means = held.values[np.searchsorted(held.keys, key(signals[:, None], starts), "right") - 1]

        own = self.containing(readings.t)
        within = (own >= periods[0]) & (readings.t != self.start(own))
        if within.any():
            changes, own = readings[within], own[within]
            t, cells = changes.t, changes.signal * len(periods) + np.searchsorted(periods, own)
            first = np.append(True, cells[1:] != cells[:-1])
            until = np.where(np.roll(first, -1), self.start(own + 1), np.roll(t, -1))
            groups, flat = np.cumsum(first) - 1, means.reshape(-1)
            flat[cells[first]] = _means(
                np.concatenate([groups[first], groups]),
                np.concatenate([flat[cells[first]], changes.values]),
                np.concatenate([t[first] - self.start(own[first]), until - t]),
                int(groups[-1]) + 1,
            )
        return means.T

    def output_means(self, readings: Readings, periods: Whole) -> Floats:
        """For each of these periods, the mean of each output's good readings. All of them lie in the periods."""
        cells = (readings.signal - self.inputs) * len(periods) + np.searchsorted(periods, self.nearest(readings.t))
        means = _means(cells, readings.values, np.ones(len(cells), np.int64), self.outputs * len(periods))
        return means.reshape(self.outputs, -1).T


def _means(groups: Whole, values: Floats, weights: Whole, count: int) -> Floats:
    """Each group's weighted mean, or NaN. It is summed in order from one of its values, so equal values stay exact."""
    good = ~np.isnan(values)
    groups, values, weights = groups[good], values[good], weights[good]
    base = np.full(count, np.inf)
    np.minimum.at(base, groups, values)
    sums, totals = np.bincount(groups, (values - base[groups]) * weights, count), np.bincount(groups, weights, count)
    means: Floats = base + np.divide(sums, totals, out=np.full(count, np.nan), where=totals > 0)
    return means
