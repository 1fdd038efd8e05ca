"""A member's window, which is a ring of its latest samples, and how a regressor is read from it."""

from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, Table, in_python, kernel
from livesysid.core.planning.wiring import Form, NetworkRow, RegressorRow


@kernel
def at(window: Floats, tick: int) -> int:
    """The row of a tick. A window's length is a power of 2."""
    return tick & (len(window) - 1)


@kernel
def lag_of(regressor: RegressorRow, scales: Table) -> int:
    """An input under feedback gives its output away at lag 0, so its lag 1 is read."""
    return regressor.lag if regressor.lag or not scales[regressor.column].looped else 1


@kernel
def read(net: NetworkRow, regressor: RegressorRow, stream: Stream, window: Floats, tick: int) -> float:
    column = regressor.column
    if regressor.form == Form.MEAN:
        # ȳ: equation (9) of the `dafm` paper, or (10).
        if net.mean_of == 0:
            return scaled(stream.scales[column], stream.moments[column].mean)
        total = 0.0
        for lag in range(1, net.mean_of + 1):
            total += window[at(window, tick - lag), column]
        return total / net.mean_of
    value: float = window[at(window, tick - lag_of(regressor, stream.scales)), column]
    if regressor.form == Form.CHANGE:
        value = (value - window[at(window, tick - regressor.lag - 1), column]) / stream.scales[column].step
    return value


@kernel
def spread_slope(net: NetworkRow, regressor: RegressorRow, scales: Table, slope: float, by_lag: Floats) -> int:
    """The transpose of `read`: adds a regressor's slope to those of its column's lags. Returns the deepest lag."""
    if regressor.form == Form.MEAN:
        for lag in range(1, net.mean_of + 1):
            by_lag[lag] += slope / net.mean_of
        return int(net.mean_of)
    lag = lag_of(regressor, scales)
    if regressor.form == Form.CHANGE:
        by_lag[lag] += slope / scales[regressor.column].step
        by_lag[regressor.lag + 1] -= slope / scales[regressor.column].step
        return regressor.lag + 1
    by_lag[lag] += slope
    return lag


def value_at(window: Floats, tick: int, column: int) -> float:
    return float(window[in_python(at)(window, tick), column])
