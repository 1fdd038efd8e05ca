"""Finding a model's process model, and giving it one that was learned apart from it."""

from livesysid.core.errors import InputError
from livesysid.core.process.members import Process
from livesysid.core.process.state import ProcessState
from livesysid.core.runtime.engine import SHARED_PARTS, Engine


def process_state(engine: Engine) -> ProcessState | None:
    return next((state for kind, state, _ in engine.members() if isinstance(kind, Process)), None)


def adopt_process(engine: Engine, source: Engine, continued: bool) -> None:
    """If the source's samples are `continued` by this engine's, its memory and its past inputs take their ticks."""
    state, taken = process_state(engine), process_state(source)
    if state is None or taken is None or engine.plan.signals != source.plan.signals:
        raise InputError("model", "both need a process model, on the same signals")
    index, kind = next((n, kind) for n, kind in enumerate(engine.plan.kinds) if isinstance(kind, Process))
    engine.plan.parts[SHARED_PARTS + index].restore(state, taken)
    if continued:
        kind.carry_on(state, taken, int(engine.clock.tick))
    kind.rebuild(state, engine.stream)
    # A frozen model goes on forecasting as it did, since only learning moves the shares.
    engine.committee.anchorings["presumed"] = True
    engine.committee.duels.view("u1")[:] = 0
