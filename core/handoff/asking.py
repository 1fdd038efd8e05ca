"""What every question to the process model starts with."""

from collections.abc import Sequence

from livesysid.core.errors import InputError, NotIdentifiedError
from livesysid.core.insight.process import Findings
from livesysid.core.jit import Floats
from livesysid.core.runtime.anchor import process_state
from livesysid.core.runtime.engine import Engine


def findings_of(engine: Engine, u: Floats) -> Findings:
    if (state := process_state(engine)) is None:
        kind = engine.plan.spec.model.kind
        raise NotIdentifiedError(f"A session of kind {kind} has no process model. Those of kind auto and process have.")
    return Findings(engine, state, u)


def place(field: str, name: str | None, names: Sequence[str]) -> int:
    """A lone signal need not be named."""
    if name is None and len(names) == 1:
        return 0
    if name is None or name not in names:
        raise InputError(field, f"must be one of {list(names)}")
    return names.index(name)


def check_order(field: str, bounds: tuple[float, float] | None) -> None:
    if bounds and not bounds[0] <= bounds[1]:
        raise InputError(field, "give [low, high], with low first")
