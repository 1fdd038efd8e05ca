"""The first-order learners: `gradient`, and `stable` in its two forms. Each proposes a step, θ ← θ − step."""

from livesysid.core.block import dot
from livesysid.core.jit import Floats, kernel
from livesysid.core.planning.wiring import NetworkRow, Update, Wiring, Work, own

HEADROOM = 1e-12
"""Keeps a step gain below 1 in floating point too, where ‖g‖² can be too large for an added 1 to count."""
THROUGH_ESTIMATES = 0.1
"""The share of a `stable` step that is taken after a gap. Whole steps can land on a model that rings between sparse
results and still meets each of them, which no later result would correct."""


@kernel
def _scale_gradient(rate: Floats, gradient: Floats, factor: float, step: Floats) -> None:
    for i in range(len(gradient)):
        step[i] = factor * rate[i] * gradient[i]


@kernel
def descend(net: NetworkRow, wiring: Wiring, work: Work, through_estimates: bool) -> None:
    """The step for a unit error: η g for `gradient`, and η g / (1 + ‖g‖²) for `stable`."""
    rate, gradient = own(net, wiring.rate), work.gradient[: net.parameters]
    share = THROUGH_ESTIMATES if through_estimates and net.learner == Update.STABLE else 1.0
    if not net.per_block:
        normaliser = 1 + dot(gradient, gradient) * (1 + HEADROOM) if net.learner == Update.STABLE else 1.0
        _scale_gradient(rate, gradient, share / normaliser, work.step)
        return
    for b in range(net.first_block, net.first_block + net.blocks):
        block = wiring.blocks[b]
        part = gradient[block.first_learning : block.first_learning + block.learning]
        # The block's own gradient is g_p = part / s_p, so 1 / (1 + ‖g_p‖²) = s_p² / (s_p² + ‖part‖²).
        weight = work.slope[block.slot] ** 2
        factor = share * weight / (weight + dot(part, part)) if weight > 0 else 0.0
        _scale_gradient(rate[block.first_learning :], part, factor, work.step[block.first_learning :])
