"""A point is what a run of samples looks like from afar: its extremes, its times and its breaks."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from livesysid.service.store.samples import Samples

Points = NDArray[np.void]


@lru_cache(maxsize=256)
def layout(columns: int) -> np.dtype[np.void]:
    """The columns are the inputs, and then the outputs' values, predictions and errors."""
    return np.dtype(
        [
            ("offset", "<i8"),
            ("low", "<f8", (columns,)),
            ("high", "<f8", (columns,)),
            ("t_first", "<f8"),
            ("t_last", "<f8"),
            ("before", "<f8"),  # With `after`, the times around the longest step within the point.
            ("after", "<f8"),
            ("restart", "<i8"),  # The offset of the last declared break, or -1.
            ("rising", "?"),
        ]
    )


def of_samples(samples: Samples) -> Points:
    """One for each."""
    records = samples.records
    values = np.hstack([records["u"], records["y"], records["predicted"], records["y"] - records["predicted"]])
    points = np.zeros(len(records), layout(values.shape[1]))
    points["offset"] = np.arange(samples.start, samples.stop)
    points["low"] = points["high"] = values
    points["t_first"] = points["t_last"] = records["t"]
    points["restart"] = np.where(records["restart"], points["offset"], -1)
    points["rising"] = ~np.isnan(records["t"])
    return points


def merged(points: Points, width: int) -> Points:
    """Joins those that begin within the same multiple of `width`."""
    if not len(points):
        return points
    opens = np.diff(points["offset"] // width, prepend=-1) != 0
    firsts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    joined = points[firsts]
    joined["low"], joined["high"] = np.fmin.reduceat(points["low"], firsts), np.fmax.reduceat(points["high"], firsts)
    joined["t_last"] = points["t_last"][np.append(firsts[1:], len(points)) - 1]
    joined["restart"] = np.maximum.reduceat(points["restart"], firsts)

    previous = np.roll(points["t_last"], 1)
    step, own = np.where(opens, np.nan, points["t_first"] - previous), points["after"] - points["before"]
    joined["rising"] = np.logical_and.reduceat(points["rising"] & (opens | (step > 0)), firsts)
    length = np.fmax(step, own)
    at = np.flatnonzero(length == np.maximum.reduceat(length, firsts)[group])
    between = step[at] > own[at]
    joined["before"][group[at]] = np.where(between, previous[at], points["before"][at])
    joined["after"][group[at]] = np.where(between, points["t_first"][at], points["after"][at])
    return joined
