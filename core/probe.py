"""One network's output, parameters and slopes at a point, for the code that explains a model."""

from livesysid.core.engine import Engine
from livesysid.core.jit import Floats
from livesysid.core.network import evaluate
from livesysid.core.wiring import Work


def probe(engine: Engine, windows: Floats, tick: int, index: int) -> tuple[float, Work]:
    learned, work = engine.learned, engine.plan.work()
    wiring, signals = engine.plan.wiring, engine.live.signals
    return evaluate(wiring, learned.scales, signals, learned.theta, windows, int(tick), int(index), work), work
