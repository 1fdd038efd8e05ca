"""Finds each signal's scale from the remembered samples, and decides when the model must be relearned on a new one."""

import math
from enum import Enum
from typing import NamedTuple, Self

import numpy as np

from livesysid.core.conditioning.feedback import controlled_inputs
from livesysid.core.conditioning.pulses import FEWEST, is_answered, rises_from_a_floor
from livesysid.core.conditioning.reach import restraints
from livesysid.core.conditioning.spikes import FENCE, LASTING, PULSE_FENCE, SPIKE, STRAY, is_young
from livesysid.core.conditioning.state import MEMORY, Progress, Scale
from livesysid.core.jit import Floats, Table, in_python

LONGEST_WAIT = 16 * MEMORY
LOOP_WAIT = 1500
"""The longest wait for a model with inputs, which a controller could take over."""
REPLAYS_A_SAMPLE = 4
"""Each new sample pays for relearning this many, which bounds the work on a stream that keeps changing its scale."""
FEW = 10
"""Among fewer values than this, none is uncommon."""
UNCOMMON_OUTPUT, UNCOMMON_INPUT = 10, 50
"""One value in this many, at each end, is uncommon. An input may well come in short pulses, so fewer of its are."""
YOUNG_GROWTH = (0.7, 1.4)
YOUNG_SHIFT = 0.4
"""Relearning costs a young model nothing, so it is rescaled once a span or, in spans, a centre is off by this much."""
OUTGROWN = 3.0
"""A mature model would lose what has left its memory, so its span must be this many times off, or its centre."""
SHRUNK = 30.0
"""Or an output must have shrunk this many times. An input that keeps still has not lost its effect."""
UPHEAVAL = 10.0
"""Once a span has changed this many times, the old parameters are a worse start than none."""
RESETTLE = 1.5
"""A model that needs it is relearned when it has this many times the samples that it had the last time."""
STEPS = (1e-5, 2.0)
"""The bounds of a typical change, in spans. Changes are divided by it."""


class Needs(NamedTuple):
    """What members ask of conditioning."""

    may_loop: frozenset[int] = frozenset()
    """The inputs whose lag 0 can give way to their lag 1, under feedback."""
    resettling: bool = False
    """Relearn while young, as the samples grow in number. That settles nonlinear parts, and each `Scale.step`."""
    about_zero: bool = False
    """Scale without centring."""
    moments: int = 0
    """The window of the signals' `Moments`, or 0 for none."""

    @classmethod
    def together(cls, needs: list[Self]) -> Self:
        may_loop, *others = zip(*needs, strict=True)
        return cls(frozenset().union(*may_loop), *map(max, others))


class Relearning(Enum):
    NONE = 0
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
    if len(values) < FEW:
        return float(values.min()), float(values.max())
    common = _trimmed(values, values, max(1, len(values) // (UNCOMMON_INPUT if is_input else UNCOMMON_OUTPUT)))
    runs = [values[n : len(values) - SPIKE + n] for n in range(SPIKE + 1)]
    trim = min(len(values) // UNCOMMON_INPUT, LASTING - 8)
    lasting = _trimmed(np.maximum.reduce(runs), np.minimum.reduce(runs), trim)
    low, high = min(common[0], lasting[0]), max(common[1], lasting[1])
    current, margin = values[-1 - SPIKE :], FENCE * (high - low)
    if np.all((current < low - margin) | (current > high + margin)):
        low, high = min(low, current.min()), max(high, current.max())
    if low == high and len(moves := values[values != low]) > SPIKE:
        bottom, top = _trimmed(moves, moves, 1)
        low, high = min(low, bottom), max(high, top)
    return low, high


def _comes_in_pulses(column: Floats, outputs: Floats) -> bool:
    if len(values := column[~np.isnan(column)]) < FEW:
        return False
    low, high = _bulk(values, True)
    margin = FENCE * (high - low)
    return rises_from_a_floor(values) or is_answered(1 * (column > high + margin) - (column < low - margin), outputs)


def measure(column: Floats, is_input: bool, about_zero: bool, pulsed: bool = False) -> Extent:
    """The span makes an evenly spread signal fill −1 to 1. The column may hold NaN."""
    known = column[~np.isnan(column)]
    low, high = _bulk(known, is_input)
    if pulsed and len(known) >= FEW:
        bottom, top = _trimmed(known, known, FEWEST - 1)
        low, high = min(low, bottom), max(high, top)
    margin = (PULSE_FENCE if pulsed else FENCE) * (high - low)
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
    shift = abs(extent.centre - scale.centre)
    if extent.span == 0 or scale.span == 0:
        return extent.span > 0 or (scale.span == 0 and shift > 0)
    growth = extent.span / scale.span
    if young:
        return not YOUNG_GROWTH[0] < growth < YOUNG_GROWTH[1] or shift > YOUNG_SHIFT * scale.span
    return growth > OUTGROWN or shift > OUTGROWN * scale.span or (growth < 1 / SHRUNK and not is_input)


def _rescale(scale: Scale, extent: Extent, may_shrink: bool) -> None:
    if not scale.fixed and (may_shrink or extent.span > scale.span / OUTGROWN):
        scale.centre, scale.span = extent.centre, extent.span or scale.span
    if extent.low < extent.high and scale.span:
        scale.step = min(max(extent.step / scale.span, STEPS[0]), STEPS[1])


def review(needs: Needs, inputs: int, scales: Table, progress: Progress, samples: Floats) -> Relearning:
    """Updates the scales, sets the next review, and tells how the model must now be relearned."""
    age, young = progress.remembered - progress.grown_at, in_python(is_young)(progress)
    pulsed = [s for s in range(inputs) if not scales[s].pulsed and _comes_in_pulses(samples[:, s], samples[:, inputs:])]
    scales["pulsed"][pulsed] = True
    extents = {
        s: measure(column, s < inputs, needs.about_zero, scales[s].pulsed)
        for s, column in enumerate(samples.T)
        if not np.isnan(column).all()
    }
    free = {s: extent for s, extent in extents.items() if not scales[s].fixed}
    relearn = any(_misfits(scales[s], extent, young, s < inputs) for s, extent in free.items())
    relearn |= needs.resettling and young and age > RESETTLE * (progress.relearned_at - progress.grown_at)
    controlled = controlled_inputs(samples, inputs) if inputs else set()
    scales["controlled"][[*controlled]] = True
    looped = needs.may_loop & controlled - {*np.flatnonzero(scales["looped"])}
    relearn |= bool(looped or progress.misled)
    if relearn and progress.replayed_until - progress.remembered > MEMORY:
        progress.review_at = progress.replayed_until - MEMORY
        return Relearning.NONE
    spans = scales["span"].copy()
    if inputs:
        # What an input showed in samples that have left the memory still holds.
        found, before = restraints(samples, inputs), scales["restraint"]
        before[:] = found if progress.remembered <= MEMORY else np.minimum(found, before)
    if outgrown := any(extent.span > OUTGROWN * spans[s] for s, extent in free.items()):
        progress.grown_at = progress.remembered
    for s, extent in extents.items():
        scale, low, high = scales[s], extent.low, extent.high
        if relearn:
            _rescale(scale, extent, young or s >= inputs)
        if not (relearn or young):
            low = min(low, max(scale.low, scale.centre - STRAY * scale.span))
            high = max(high, min(scale.high, scale.centre + STRAY * scale.span))
        scale.low, scale.high = low, high
    wait = min(progress.remembered - progress.grown_at, LOOP_WAIT if inputs else LONGEST_WAIT)
    progress.review_at = progress.remembered + max(wait, 4)
    if not relearn:
        return Relearning.NONE
    progress.relearned_at = progress.remembered
    progress.replayed_until = max(progress.replayed_until, progress.remembered) + len(samples) // REPLAYS_A_SAMPLE
    upheaval = (spans > 0) & ((scales["span"] > UPHEAVAL * spans) | (scales["span"] < spans / UPHEAVAL))
    scales["looped"][[*looped]] = True
    # Starting over costs nothing while the memory holds all, and keeps no trace of jitter or of false values.
    afresh, progress.misled = (progress.misled or outgrown) and progress.remembered <= MEMORY, False
    return Relearning.START_OVER if looped or afresh or upheaval.any() else Relearning.REFINE
