"""What a network keeps of each sample, for later samples to read."""

import math

from livesysid.core.conditioning.scale import scaled
from livesysid.core.conditioning.state import Scale
from livesysid.core.jit import Floats, kernel
from livesysid.core.networks.window import at
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work

MOST_FEEDBACK = 0.98


@kernel
def estimated_share(net: NetworkRow, y: float, gap: int) -> float:
    """The share of the newest lag that is the network's own estimate, and not the measurement y."""
    return 1.0 if math.isnan(y) else 0.0 if gap else 1 - net.trust


@kernel
def safe_share(net: NetworkRow, wiring: Wiring, work: Work) -> float:
    """How much of an error a network that is not learning may feed back, without its errors growing on each other.

    With slopes c₁ and c₂ by its last two errors, they die out if |c₂| < 1 and |c₁| − c₂ < 1.
    """
    first = second = others = 0.0
    for r in range(net.regressors):
        regressor, slope = wiring.regressors[net.first_regressor + r], work.slope[1 + r]
        if regressor.column == net.errors:
            first += slope if regressor.lag == 1 else 0.0
            second += slope if regressor.lag == 2 else 0.0
            others += abs(slope) if regressor.lag > 2 else 0.0
    growth = max(abs(second), abs(first) - second) + others
    return 1.0 if growth <= MOST_FEEDBACK else MOST_FEEDBACK / growth if growth < math.inf else 0.0


@kernel
def reanchor(net: NetworkRow, scale: Scale, recent: Floats, window: Floats, tick: int, count: int) -> None:
    """Puts the last `count` samples back in the lags of an observer that has lost them."""
    for lag in range(1, min(count, len(window) - 1) + 1):
        then, value = window[at(window, tick - lag)], recent[(tick - lag) % len(recent), net.signal]
        then[net.signal], then[net.errors] = 0.0 if math.isnan(value) else scaled(scale, value), 0.0


@kernel
def keep(net: NetworkRow, window: Floats, tick: int, estimate: float, y: float, gap: int, left: float) -> None:
    """Writes the sample at `tick`, which follows `gap` unmeasured ones. `left` of its error remains after learning."""
    now, missed = window[at(window, tick)], y - estimate
    if math.isnan(y):
        now[net.signal], now[net.errors] = estimate, 0.0
        return
    # The estimates in a gap take a growing share of the error, so that the lags show no false jump.
    for lag in range(1, min(gap, len(window) - 1) + 1):
        window[at(window, tick - lag), net.signal] += (1 - lag / (gap + 1)) * missed
    now[net.errors] = 0.0 if gap else left * missed
    now[net.signal] = y - (1 - net.trust) * now[net.errors]
