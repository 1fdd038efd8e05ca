"""Learning a stream: the compiled loop, and the work in Python that falls due between its samples."""

from collections.abc import Iterator

import numpy as np

from livesysid.core.conditioning.feedback import answers
from livesysid.core.conditioning.rest import CALM, TESTED, is_test_due
from livesysid.core.jit import Floats, Table, in_python
from livesysid.core.member import Members
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.loop import REFUSED
from livesysid.core.runtime.replay import review_scales
from livesysid.core.state.parts import State


def _due(engine: Engine, within: int) -> Iterator[tuple[Members, State]]:
    for kind, state, _ in engine.members():
        due_in = None if kind in engine.idle else kind.kernels.due_in
        if due_in and (in_python(due_in)(state) <= within or (within and not kind.is_calm(state, within + 1))):
            yield kind, state


def has_work_within(engine: Engine, rows: int) -> bool:
    """Whether a review or a member's own work could fall due before one of the next rows."""
    if not engine.clock["learning"]:
        return False
    return bool(engine.progress["remembered"] + rows > engine.progress["review_at"] or any(_due(engine, rows - 1)))


def _work_off(engine: Engine) -> None:
    """One piece of work, in a fixed order, so that no split into batches can change it."""
    clock = engine.clock
    if engine.progress.remembered >= engine.progress.review_at:
        review_scales(engine)
    elif in_python(is_test_due)(clock):
        u, y, _ = engine.recent(min(clock.calm - CALM, TESTED))
        clock.answering, clock.tested_at = answers(u, y, engine.plan.depth), clock.calm
    else:
        kind, state = next(_due(engine, 0))
        kind.work_off(state, engine.stream)
        assert all(kind is not other for other, _ in _due(engine, 0)), f"{kind.name} left its work due"


def feed(engine: Engine, u: Floats, y: Floats, gaps: Table) -> Floats | None:
    """Learns the samples and returns their predictions, or None, with nothing changed, if a value is too large."""
    predicted = np.empty(y.shape)
    done = engine.loop(u, y, gaps, predicted, 0, True)
    while done < len(y):
        if done == REFUSED:
            return None
        _work_off(engine)
        done = engine.loop(u, y, gaps, predicted, done, True)
    return predicted
