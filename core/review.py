"""Finds each signal's scale from the remembered samples, and decides when the model must be relearned on a new one."""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table
from livesysid.core.spikes import FENCE, LASTING, SPIKE
from livesysid.core.state import MEMORY, Progress, Scale

LONGEST_WAIT = 16 * MEMORY
REPLAYS_A_SAMPLE = 4
"""Each new sample pays for relearning this many, which bounds the work on a stream that keeps changing its scale."""


class Extent(NamedTuple):
    centre: float
    span: float
    low: float
    high: float


def _trimmed(lows: Floats, highs: Floats, trim: int) -> tuple[float, float]:
    return float(np.partition(lows, trim)[trim]), float(np.partition(highs, -1 - trim)[-1 - trim])


def _bulk(values: Floats, is_input: bool) -> tuple[float, float]:
    """The range of the values that are common, that last or that are current. A spike is none of these."""
    if len(values) < 10:
        return float(values.min()), float(values.max())
    # An input may well come in short pulses, so less of it counts as uncommon.
    common = _trimmed(values, values, max(1, len(values) // (50 if is_input else 10)))
    runs = [values[n : len(values) - SPIKE + n] for n in range(SPIKE + 1)]
    trim = min(len(values) // 50, LASTING - 8)
    lasting = _trimmed(np.maximum.reduce(runs), np.minimum.reduce(runs), trim)
    low, high = min(common[0], lasting[0]), max(common[1], lasting[1])
    current, margin = values[-1 - SPIKE :], FENCE * (high - low)
    if np.all((current < low - margin) | (current > high + margin)):
        low, high = min(low, current.min()), max(high, current.max())
    if low == high and len(moves := values[values != low]) > SPIKE:
        bottom, top = _trimmed(moves, moves, 1)
        low, high = min(low, bottom), max(high, top)
    return low, high


def measure(values: Floats, is_input: bool, about_zero: bool) -> Extent:
    """The span makes an evenly spread signal fill −1 to 1."""
    low, high = _bulk(values, is_input)
    margin = FENCE * (high - low)
    values = values[(values >= low - margin) & (values <= high + margin)]
    low, high = float(values.min()), float(values.max())
    if about_zero:
        return Extent(0.0, max(-low, high), low, high)
    if low == high:
        return Extent(low, 0.0, low, high)
    centre, width = float(values.mean()), high - low
    deviation = width * float(np.std((values - centre) / width))
    return Extent(centre, max(math.sqrt(3) * deviation, (high - centre) / 2, (centre - low) / 2), low, high)


def _misfits(scale: Scale, extent: Extent, young: bool, is_input: bool) -> bool:
    """A mature model would lose what has left its memory, so it takes a far worse fit to relearn it."""
    shift = abs(extent.centre - scale.centre)
    if extent.span == 0 or scale.span == 0:
        return extent.span > 0 or (scale.span == 0 and shift > 0)
    growth = extent.span / scale.span
    if young:
        return not 0.7 < growth < 1.4 or shift > 0.4 * scale.span
    # An input that keeps still has not lost its effect, so its scale never shrinks.
    return growth > 3 or shift > 3 * scale.span or (growth < 1 / 30 and not is_input)


def review(scales: Table, progress: Progress, samples: Floats, inputs: int, about_zero: bool) -> bool:
    """Updates the scales and sets the next review. Returns whether the model must now be relearned."""
    young = progress.remembered - progress.grown_at < MEMORY
    columns = {s: column[~np.isnan(column)] for s, column in enumerate(samples.T)}
    extents = {s: measure(column, s < inputs, about_zero) for s, column in columns.items() if len(column)}
    free = [s for s in extents if not scales[s].fixed]
    rescale = any(_misfits(scales[s], extents[s], young, s < inputs) for s in free)
    if rescale and progress.replayed_until - progress.remembered > MEMORY:
        progress.review_at = progress.replayed_until - MEMORY
        return False
    for s, extent in extents.items():
        scale = scales[s]
        if extent.span > 3 * scale.span and s in free:
            progress.grown_at = progress.remembered
        if rescale and s in free and (young or extent.span > scale.span / 3 or s >= inputs):
            scale.centre, scale.span = (extent.centre, extent.span or scale.span)
        if rescale or young:
            scale.low, scale.high = extent.low, extent.high
        else:
            scale.low = min(extent.low, max(scale.low, scale.centre - 3 * scale.span))
            scale.high = max(extent.high, min(scale.high, scale.centre + 3 * scale.span))
    if rescale:
        progress.replayed_until = max(progress.replayed_until, progress.remembered) + len(samples) // REPLAYS_A_SAMPLE
    progress.review_at = progress.remembered + min(max(progress.remembered - progress.grown_at, 4), LONGEST_WAIT)
    return rescale
