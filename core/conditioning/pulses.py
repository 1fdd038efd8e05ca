"""Telling an input that comes in rare pulses, as rain or dosing does, from one with spikes."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from livesysid.core.jit import Floats, Table

FEWEST = 3
"""Pulses that make a habit."""
REACH = 64
"""The longest wait for an output's answer."""
WINDOW = 5
"""Values in a median that an output's own spike cannot move."""
BEYOND_CHANCE = 4.5
"""Standard deviations, for the best of all the waits."""


def rises_from_a_floor(values: Floats) -> bool:
    """Whether an input mostly sits at its least value, and holds no other as a valve would."""
    raised = values > values.min()
    held = raised[1:] & (np.diff(values) == 0)
    return bool(raised.mean() < 0.5 and np.sum(raised[1:] & ~raised[:-1]) >= FEWEST and held.sum() < raised.sum() / 4)


def is_answered(pulses: Table, outputs: Floats) -> bool:
    """Whether some output shifts at one fixed time after the pulses, which are ±1 among zeros. It is a rank test."""
    starts = np.flatnonzero((pulses != 0) & (np.diff(pulses, prepend=0) != 0))
    if len(starts) < FEWEST or len(pulses) < REACH:
        return False
    for y in outputs.T:
        if len(known := np.flatnonzero(~np.isnan(y))) < REACH:
            continue
        filled = np.pad(np.interp(np.arange(len(y)), known, y[known]), (WINDOW, WINDOW - 1), "edge")
        levels = np.median(sliding_window_view(filled, WINDOW), axis=1)
        _, places, ties = np.unique(levels[WINDOW:] - levels[:-WINDOW], return_inverse=True, return_counts=True)
        scores = np.pad(ndtri((np.cumsum(ties) - ties / 2) / len(y))[places], (0, REACH))
        sums = pulses[starts] @ scores[starts[:, None] + np.arange(REACH)]
        if np.abs(sums).max() > BEYOND_CHANCE * math.sqrt(len(starts)):
            return True
    return False
