"""Rules that move with the signals' running statistics (Cerrada, Aguilar, Colina and Titli, 2002).

A `dafm` is one block. θ holds v where the block has its centres and w1 where it has its widths, with w2 at the end.
Its consequents are linear in ȳ, which it reads like any regressor.
"""

import math

from livesysid.core.conditioning.scale import LIMIT, scaled
from livesysid.core.jit import Floats, Table, kernel
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work
from livesysid.core.state.tables import Scale, Signal


@kernel
def follow(signal: Signal, value: float, window: int) -> None:
    """Equations (7) and (8). Past `window` values, older ones fade."""
    signal.counted = min(signal.counted + 1, window)
    share = 1 / signal.counted
    signal.mean += share * (value - signal.mean)
    signal.variance += share * ((value - signal.mean) ** 2 - signal.variance)


@kernel
def output_mean(net: NetworkRow, scale: Scale, signal: Signal, window: Floats, tick: int) -> float:
    """ȳ: equation (9), or (10)."""
    if net.mean_of == 0:
        return scaled(scale, signal.mean)
    total = 0.0
    for lag in range(1, net.mean_of + 1):
        total += window[(tick - lag) & (len(window) - 1), net.signal]
    return total / net.mean_of


@kernel
def _moments(scale: Scale, signal: Signal) -> tuple[float, float]:
    deviation = min(math.sqrt(signal.variance) / scale.span, LIMIT) if scale.span > 0 else 0.0
    return scaled(scale, signal.mean), deviation


@kernel
def place(net: NetworkRow, wiring: Wiring, scales: Table, signals: Table, theta: Floats, work: Work) -> None:
    """Equations (11) and (12): α = v x̄ or, centred, x̄ + v s; and σ² = β = w1 (s² + w2)."""
    block = wiring.blocks[net.first_block]
    for j in range(block.premises):
        signal = wiring.regressors[net.first_regressor + wiring.premises[block.first_premise + j] - 1].column
        mean, deviation = _moments(scales[signal], signals[signal])
        for i in range(block.rules):
            at = i * block.premises + j
            v = theta[block.centres + at]
            work.placed[block.centres + at] = v * mean if net.published else mean + v * deviation
            work.placed[block.widths + at] = math.sqrt(theta[block.widths + at] * (deviation**2 + theta[block.w2 + at]))
    for at in range(block.consequents, block.consequents + block.rules * block.terms):
        work.placed[at] = theta[at]


@kernel
def chain(net: NetworkRow, wiring: Wiring, scales: Table, signals: Table, theta: Floats, work: Work) -> None:
    """Turns the gradient by α and σ into the gradient by v, w1 and w2."""
    block = wiring.blocks[net.first_block]
    for j in range(block.premises):
        signal = wiring.regressors[net.first_regressor + wiring.premises[block.first_premise + j] - 1].column
        mean, deviation = _moments(scales[signal], signals[signal])
        for i in range(block.rules):
            at = i * block.premises + j
            by_beta = work.gradient[block.widths + at] / (2 * work.placed[block.widths + at])
            work.gradient[block.centres + at] *= mean if net.published else deviation
            work.gradient[block.widths + at] = by_beta * (deviation**2 + theta[block.w2 + at])
            work.gradient[block.w2 + at] = by_beta * theta[block.widths + at]
