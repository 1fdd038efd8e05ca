"""Moving between the user's units and the scaled ones."""

import numpy as np

from livesysid.core.conditioning.state import Scale, Signal
from livesysid.core.jit import Floats, Table, kernel

LIMIT = 1e6
"""No scaled value is larger, so that products of them stay finite."""
EXTRAPOLATING = 0.1
"""The share of the range learned from by which a value may leave it before it counts as extrapolating."""


@kernel
def scaled(scale: Scale, value: float) -> float:
    return min(max((value - scale.centre) / scale.span, -LIMIT), LIMIT) if scale.span > 0 else 0.0


@kernel
def unscaled(scale: Scale, value: float) -> float:
    return scale.centre + scale.span * value


@kernel
def confined(scale: Scale, signal: Signal, estimate: float) -> float:
    """Keeps a scaled estimate within the range seen, plus that range again on each side."""
    low, high = min(scale.low, signal.last), max(scale.high, signal.last)
    margin = max(high - low, 2 * scale.span)
    value = unscaled(scale, estimate)
    if low - margin <= value <= high + margin:
        return min(max(estimate, -LIMIT), LIMIT)
    return scaled(scale, high + margin if value > high else low - margin if value < low else signal.last)


def per_span(spans: Floats) -> Floats:
    """A signal that has never moved has no effect, and takes none."""
    return 1 / np.where(spans > 0, spans, np.inf)


def is_extrapolating(values: Floats, scales: Table) -> Table:
    """For each value, by signal last, whether it leaves the range learned from."""
    margin = EXTRAPOLATING * (scales["high"] - scales["low"])
    return np.asarray((values < scales["low"] - margin) | (values > scales["high"] + margin))
