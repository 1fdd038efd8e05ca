"""Rules that move with the signals' running statistics (Cerrada, Aguilar, Colina and Titli, 2002).

A `dafm` is one block. θ holds v where the block has its centres and w1 where it has its widths, with w2 at the end.
Its consequents are linear in ȳ, which it reads like any regressor.
"""

import math

from livesysid.core.conditioning.scale import LIMIT, scaled
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, kernel
from livesysid.core.planning.wiring import BlockRow, NetworkRow, Wiring, Work


@kernel
def _moments(net: NetworkRow, block: BlockRow, wiring: Wiring, stream: Stream, premise: int) -> tuple[float, float]:
    """x̄ and s of the signal that a premise reads."""
    s = wiring.regressors[net.first_regressor + wiring.premises[block.first_premise + premise] - 1].column
    scale, moments = stream.scales[s], stream.moments[s]
    deviation = min(math.sqrt(moments.variance) / scale.span, LIMIT) if scale.span > 0 else 0.0
    return scaled(scale, moments.mean), deviation


@kernel
def place(net: NetworkRow, wiring: Wiring, stream: Stream, theta: Floats, work: Work) -> None:
    """Equations (11) and (12): α = v x̄ or, centred, x̄ + v s; and σ² = β = w1 (s² + w2)."""
    block = wiring.blocks[net.first_block]
    for j in range(block.premises):
        mean, deviation = _moments(net, block, wiring, stream, j)
        for i in range(block.rules):
            at = i * block.premises + j
            v = theta[block.centres + at]
            work.placed[block.centres + at] = v * mean if net.published else mean + v * deviation
            work.placed[block.widths + at] = math.sqrt(theta[block.widths + at] * (deviation**2 + theta[block.w2 + at]))
    for at in range(block.consequents, block.consequents + block.rules * block.terms):
        work.placed[at] = theta[at]


@kernel
def chain(net: NetworkRow, wiring: Wiring, stream: Stream, theta: Floats, work: Work) -> None:
    """Turns the gradient by α and σ into the gradient by v, w1 and w2."""
    block = wiring.blocks[net.first_block]
    for j in range(block.premises):
        mean, deviation = _moments(net, block, wiring, stream, j)
        for i in range(block.rules):
            at = i * block.premises + j
            by_beta = work.gradient[block.widths + at] / (2 * work.placed[block.widths + at])
            work.gradient[block.centres + at] *= mean if net.published else deviation
            work.gradient[block.widths + at] = by_beta * (deviation**2 + theta[block.w2 + at])
            work.gradient[block.w2 + at] = by_beta * theta[block.widths + at]
