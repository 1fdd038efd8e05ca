"""One network's output, parameters and slopes at a point, for the code that explains a model."""

from livesysid.core.jit import Floats
from livesysid.core.networks.network import evaluate
from livesysid.core.planning.wiring import Work
from livesysid.core.runtime.engine import Engine


def probe(engine: Engine, windows: Floats, tick: int, index: int) -> tuple[float, Work]:
    learned, work = engine.learned, engine.plan.work()
    wiring, signals = engine.plan.wiring, engine.live.signals
    return evaluate(wiring, learned.scales, signals, learned.theta, windows, int(tick), int(index), work), work
