"""Learning across unmeasured outputs.

While a network's own estimates stand in its lags, they too depend on θ. A trace is that dependence, ∂estimate/∂θ.
Passing the gradient through the traces lets a lab result teach the whole stretch that led up to it.
"""

from livesysid.core.jit import Floats, kernel, view
from livesysid.core.scale import LIMIT
from livesysid.core.wiring import NetworkRow, Wiring, Work


@view
def trace(net: NetworkRow, traces: Floats, tick: int) -> Floats:
    start = net.first_trace + tick % net.traced * net.parameters
    return traces[start : start + net.parameters]


@kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    """A trace that runs away, as an unstable model's does, starts again from 0."""
    for i in range(len(target)):
        total = target[i] + factor * source[i]
        target[i] = total if abs(total) <= LIMIT else 0.0


@kernel
def through_time(net: NetworkRow, wiring: Wiring, traces: Floats, tick: int, work: Work) -> None:
    """g ← g + Σ_lag ∂ŷ/∂y(k − lag) · trace(k − lag)."""
    gradient = work.gradient[: net.parameters]
    for lag in range(1, net.traced + 1):
        slope = 1.0 if net.predicts_change and lag == 1 else 0.0
        for r in range(net.regressors):
            regressor = wiring.regressors[net.first_regressor + r]
            if regressor.signal == net.signal and regressor.lag == lag:
                slope += work.slope[1 + r]
        _add(gradient, slope, trace(net, traces, tick - lag))


@kernel
def keep_trace(net: NetworkRow, traces: Floats, tick: int, estimated: bool, work: Work) -> None:
    kept = trace(net, traces, tick)
    for i in range(len(kept)):
        kept[i] = work.gradient[i] if estimated else 0.0


@kernel
def mend_window(window: Floats, signal: int, tick: int, gap: int, error: float) -> None:
    """Spreads a measurement's error over the `gap` estimates before it, so that the lags hold no false jump."""
    for lag in range(1, min(gap, len(window) - 1) + 1):
        window[(tick - lag) & (len(window) - 1), signal] -= (1 - lag / (gap + 1)) * error


@kernel
def mend_traces(net: NetworkRow, traces: Floats, tick: int, gap: int, work: Work) -> None:
    for lag in range(1, min(gap + 1, net.traced)):
        _add(trace(net, traces, tick - lag), lag / (gap + 1) - 1, work.gradient)
