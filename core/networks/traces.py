"""Learning through a network's own past estimates.

Estimates stand in the lags where an output was not measured, and partly in an observer's. They too depend on θ.
A trace is that dependence, ∂estimate/∂θ.
Passing the gradient through the traces lets a lab result teach the whole stretch that led up to it.
"""

from livesysid.core.block import dot
from livesysid.core.conditioning.scale import LIMIT
from livesysid.core.jit import Floats, Table, kernel, view
from livesysid.core.networks.window import at, spread_slope
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work


@view
def trace(net: NetworkRow, traces: Floats, tick: int) -> Floats:
    start = net.first_trace + tick % net.traced * net.parameters
    return traces[start : start + net.parameters]


@kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def has_run_away(net: NetworkRow, work: Work) -> bool:
    """Whether the gradient through time has blown up, as an unstable model's does."""
    return not dot(work.gradient[: net.parameters], work.gradient) <= LIMIT**2


@kernel
def forget_traces(net: NetworkRow, traces: Floats) -> None:
    for i in range(net.first_trace, net.first_trace + net.traced * net.parameters):
        traces[i] = 0.0


@kernel
def through_time(net: NetworkRow, wiring: Wiring, scales: Table, traces: Floats, tick: int, work: Work) -> None:
    """g ← g + Σ_lag ∂ŷ/∂y(k − lag) · trace(k − lag)."""
    slopes = work.by_lag[: net.traced + 2]
    for lag in range(len(slopes)):
        slopes[lag] = 1.0 if net.predicts_change and lag == 1 else 0.0
    for r in range(net.regressors):
        regressor = wiring.regressors[net.first_regressor + r]
        if regressor.column == net.signal:
            spread_slope(net, regressor, scales, work.slope[1 + r], slopes)
    for lag in range(1, net.traced + 1):
        _add(work.gradient[: net.parameters], slopes[lag], trace(net, traces, tick - lag))


@kernel
def keep_trace(net: NetworkRow, traces: Floats, tick: int, share: float, work: Work) -> None:
    """`share` is how much of the newest lag is the network's own estimate."""
    kept = trace(net, traces, tick)
    for i in range(len(kept)):
        kept[i] = share * work.gradient[i]


@kernel
def revise(net: NetworkRow, window: Floats, traces: Floats, tick: int, error: float, work: Work) -> None:
    """Moves an observer's lags to where the new θ would have put them. Without this it diverges."""
    for lag in range(1, net.traced):
        row = at(window, tick - lag)
        revised = window[row, net.signal] - error * dot(trace(net, traces, tick - lag), work.step)
        window[row, net.signal] = min(max(revised, -LIMIT), LIMIT)


@kernel
def mend_traces(net: NetworkRow, traces: Floats, tick: int, gap: int, work: Work) -> None:
    for lag in range(1, min(gap + 1, net.traced)):
        _add(trace(net, traces, tick - lag), lag / (gap + 1) - 1, work.gradient)
