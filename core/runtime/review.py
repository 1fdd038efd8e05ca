"""Finds each signal's scale from the remembered samples, and decides when the model must be relearned on a new one."""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.feedback import looped_inputs
from livesysid.core.conditioning.spikes import FENCE, LASTING, SPIKE, is_young
from livesysid.core.jit import Floats, Table, in_python
from livesysid.core.runtime.plan import Plan
from livesysid.core.state.tables import MEMORY, Progress, Scale

LONGEST_WAIT = 16 * MEMORY
LOOP_WAIT = 1500
"""The longest wait for a model that a controller could mislead."""
REPLAYS_A_SAMPLE = 4
"""Each new sample pays for relearning this many, which bounds the work on a stream that keeps changing its scale."""


class Verdict(Enum):
    KEEP = 0
    REFINE = 1
    """Relearn, starting from the present parameters."""
    START_OVER = 2


class Extent(NamedTuple):
    centre: float
    span: float
    step: float
    """In the user's units."""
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


def measure(column: Floats, is_input: bool, about_zero: bool) -> Extent:
    """The span makes an evenly spread signal fill −1 to 1. The column may hold NaN."""
    low, high = _bulk(column[~np.isnan(column)], is_input)
    margin = FENCE * (high - low)
    values = column[kept := np.flatnonzero((column >= low - margin) & (column <= high + margin))]
    low, high = float(values.min()), float(values.max())
    if low == high:
        return Extent(0.0, abs(low), 1.0, low, high) if about_zero else Extent(low, 0.0, 1.0, low, high)
    centre, width = float(values.mean()), high - low
    relative = (values - centre) / width
    span = max(math.sqrt(3) * width * float(relative.std()), (high - centre) / 2, (centre - low) / 2)
    centre, span = (0.0, max(-low, high)) if about_zero else (centre, span)
    return Extent(centre, span, width * math.sqrt(np.sum(np.diff(relative) ** 2) / (kept[-1] - kept[0])), low, high)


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


def _rescale(scale: Scale, extent: Extent, may_shrink: bool) -> None:
    if not scale.fixed and (may_shrink or extent.span > scale.span / 3):
        scale.centre, scale.span = extent.centre, extent.span or scale.span
    if extent.low < extent.high and scale.span:
        scale.step = min(max(extent.step / scale.span, 1e-5), 2.0)


def review(plan: Plan, scales: Table, progress: Progress, samples: Floats) -> Verdict:
    """Updates the scales, sets the next review, and tells how the model must now be relearned."""
    age, inputs = progress.remembered - progress.grown_at, len(plan.spec.inputs)
    young, about_zero = in_python(is_young)(progress), plan.layouts[0].published
    extents = {s: measure(c, s < inputs, about_zero) for s, c in enumerate(samples.T) if not np.isnan(c).all()}
    free = {s: extent for s, extent in extents.items() if not scales[s].fixed}
    relearn = any(_misfits(scales[s], extent, young, s < inputs) for s, extent in free.items())
    # A young committee is also relearned each time that its samples have doubled, which settles its nonlinear parts.
    relearn |= plan.uses_steps and young and age > 1.5 * (progress.relearned_at - progress.grown_at)
    looped = plan.may_loop and plan.may_loop & looped_inputs(samples, inputs) - {*np.flatnonzero(scales["looped"])}
    relearn |= bool(looped)
    if relearn and progress.replayed_until - progress.remembered > MEMORY:
        progress.review_at = progress.replayed_until - MEMORY
        return Verdict.KEEP
    spans = scales["span"].copy()
    if any(extent.span > 3 * spans[s] for s, extent in free.items()):
        progress.grown_at = progress.remembered
    for s, extent in extents.items():
        scale, low, high = scales[s], extent.low, extent.high
        if relearn:
            _rescale(scale, extent, young or s >= inputs)
        if not (relearn or young):
            low = min(low, max(scale.low, scale.centre - 3 * scale.span))
            high = max(high, min(scale.high, scale.centre + 3 * scale.span))
        scale.low, scale.high = low, high
    wait = min(progress.remembered - progress.grown_at, LOOP_WAIT if plan.may_loop else LONGEST_WAIT)
    progress.review_at = progress.remembered + max(wait, 4)
    if not relearn:
        return Verdict.KEEP
    progress.relearned_at = progress.remembered
    progress.replayed_until = max(progress.replayed_until, progress.remembered) + len(samples) // REPLAYS_A_SAMPLE
    upheaval = (spans > 0) & ((scales["span"] > 10 * spans) | (scales["span"] < spans / 10))
    scales["looped"][[*looped]] = True
    return Verdict.START_OVER if looped or upheaval.any() else Verdict.REFINE
