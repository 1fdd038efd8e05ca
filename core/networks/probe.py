"""One network at a point, for the code that explains a model."""

from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, Table, entry
from livesysid.core.networks.network import backpropagate, respond
from livesysid.core.networks.window import spread_slope
from livesysid.core.planning.assembly import Assembly
from livesysid.core.planning.wiring import Wiring, Work


class Probe(NamedTuple):
    output: float
    work: Work
    """With its gradient, and the slopes by its slots."""
    slopes: Floats
    """∂ŷ by each column and lag of its window."""
    reach: Table
    """By column: the deepest lag that it reads."""


@entry
def _evaluate(
    wiring: Wiring, stream: Stream, theta: Floats, windows: Floats, index: int, work: Work, slopes: Floats, reach: Table
) -> float:
    net = wiring.networks[index]
    output = respond(net, wiring, stream, theta[net.first_parameter :], windows[net.member], stream.clock[0].tick, work)
    backpropagate(net, wiring, stream, theta[net.first_parameter :], work, True)
    if net.predicts_change:
        slopes[net.signal, 1], reach[net.signal] = 1.0, 1
    for r in range(net.regressors):
        regressor = wiring.regressors[net.first_regressor + r]
        deepest = spread_slope(net, regressor, stream.scales, work.slope[1 + r], slopes[regressor.column])
        reach[regressor.column] = max(reach[regressor.column], deepest)
    return output


def probe(assembly: Assembly, stream: Stream, theta: Floats, windows: Floats, index: int) -> Probe:
    """At the stream's next tick."""
    _, ring, columns = windows.shape
    work, slopes, reach = assembly.work(), np.zeros((columns, ring)), np.zeros(columns, np.int64)
    output = _evaluate(assembly.wiring, stream, theta, windows, int(index), work, slopes, reach)
    return Probe(output, work, slopes, reach)
