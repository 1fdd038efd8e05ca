"""What keeps a frozen network's forecasts free of offset: a lasting error is taken to go on through the forecast."""

import math

from livesysid.core.jit import Floats, kernel
from livesysid.core.networks.state import Offset
from livesysid.core.planning.wiring import NetworkRow

MEMORY = 30
CHANCE, CERTAIN = 2.0, 3.0
"""Between these numbers of its standard deviations, a mean error comes to count in full."""


@kernel
def follow_offset(offset: Offset, missed: float, fed_back: float) -> None:
    offset.variance += ((missed - offset.missed) ** 2 - offset.variance) / MEMORY
    offset.missed += (missed - offset.missed) / MEMORY
    offset.fed_back += (fed_back - offset.fed_back) / MEMORY


@kernel
def forget_offset(offset: Offset) -> None:
    offset.missed = offset.fed_back = offset.variance = 0.0


@kernel
def fork_offset(offset: Offset, carried: Floats) -> None:
    size = abs(offset.missed) / math.sqrt(offset.variance / (2 * MEMORY) + 1e-100)
    share = min(max((size - CHANCE) / (CERTAIN - CHANCE), 0.0), 1.0)
    carried[0], carried[1] = share * offset.missed, share * offset.fed_back


@kernel
def carry_offset(net: NetworkRow, carried: Floats, now: Floats) -> float:
    """Turns a free run's newest lag into what a measurement with the lasting error would leave. Returns that value."""
    value: float = now[net.signal] + carried[0]
    now[net.signal], now[net.errors] = value - (1 - net.trust) * carried[1], carried[1]
    return value
