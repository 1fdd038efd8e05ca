"""Finds the few sudden loads in a record, so that the disturbance need not be as wild as they are all the time."""

from dataclasses import replace

import numpy as np

from livesysid.core.process.fit import Fit, refit
from livesysid.core.process.model import LOADS, Load

WINDOWS = 1, 4, 16, 64
"""Rows over which innovations are summed."""
SUDDEN = 7.0
"""A load's sum is this many deviations,"""
SINGULAR = 2.0
"""and this many times that of whatever comes next in size. More events than `LOADS` are the disturbance's nature."""
LOAD_ODDS = 15.0


def _events(fit: Fit, lag: float) -> list[int]:
    """The rows at which innovations of one sign begin to pile up as they do nowhere else."""
    errors, times = fit.innovations / (1.48 * np.median(np.abs(fit.innovations)) + 1e-9), fit.record.starts
    sums, rows = np.cumsum(np.append(0, errors)), np.arange(len(errors))
    sizes = np.max(
        [np.abs(sums[np.minimum(rows + width, len(rows))] - sums[:-1]) / width**0.5 for width in WINDOWS], axis=0
    )
    events, largest = [], []
    for _ in range(LOADS + 1):
        row = int(sizes.argmax())
        events.append(row)
        largest.append(sizes[row])
        sizes[(np.abs(times - times[row]) < 4 * lag) | (np.abs(rows - row) <= WINDOWS[-1])] = 0
    return [
        row for row, size in zip(events, largest, strict=True) if row and size > max(SUDDEN, SINGULAR * largest[-1])
    ]


def find_loads(fit: Fit) -> Fit:
    """For a fit with none. Each either comes at once, or through the plant's lag."""
    record, lag = fit.record, max((branch.lag for branch in fit.model.branches), default=0.0) + 1
    if not fit.model.branches or record.resolution:
        return fit
    for row in _events(fit, lag):
        time, start = record.starts[row], fit
        before, after = np.searchsorted(record.starts, [time - lag, time + 3 * lag])
        variance = float(np.ptp(fit.residuals[min(before, row - 1) : after + 1])) ** 2
        for load in Load(time, variance, 0.1), Load(time - int(lag / 8), variance, lag):
            model = replace(start.model, loads=(*start.model.loads, load))
            if (trial := refit(record, model, steps=6, afresh=True)).cost < min(start.cost - LOAD_ODDS, fit.cost):
                fit = trial
    return fit


def without_loads(fit: Fit) -> Fit:
    return refit(fit.record, replace(fit.model, loads=()), afresh=True) if fit.model.loads else fit
