"""Moving between the user's units and the networks'."""

from livesysid.core.jit import kernel
from livesysid.core.state.tables import Scale, Signal

LIMIT = 1e6
"""No scaled value is larger, so that products of them stay finite."""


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
