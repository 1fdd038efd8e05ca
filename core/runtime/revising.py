"""Outputs of any age that come late, are corrected or are withdrawn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.state import RECENT, in_order
from livesysid.core.jit import Floats, Table
from livesysid.core.process import revising as process
from livesysid.core.process.members import Process
from livesysid.core.process.search import LEAST_ROWS
from livesysid.core.runtime.engine import Engine
from livesysid.schema import limits


class Revision(NamedTuple):
    """An entry for each value, with no two for one period and output."""

    behind: Table
    """Periods before the newest sample. Those of a gap count, and those of a break do not."""
    output: Table
    value: Floats
    """NaN withdraws the previous one."""
    previous: Floats
    """NaN if it was not measured."""

    def where(self, chosen: Table) -> "Revision":
        return Revision(*(column[chosen] for column in self))

    def ticks(self, engine: Engine) -> Table:
        return np.asarray(engine.clock["tick"] - 1 - self.behind, np.int64)


def _withdraw(engine: Engine, wrong: Revision) -> None:
    """Takes the previous values out of the samples that the stream keeps for lags and for relearning."""
    stream, ticks, signals = engine.stream, wrong.ticks(engine), engine.inputs + wrong.output
    recent = wrong.behind < RECENT
    rows = ticks[recent] % RECENT
    stream.recent[rows, signals[recent]] = np.nan
    stream.recent_used[rows, signals[recent]] = stream.recent_predicted[rows, wrong.output[recent]]
    remembered, rows = stream.memory_marks["tick"][: engine.progress["remembered"]], in_order(engine.clock.tick, RECENT)
    for s in np.unique(signals).tolist():
        stream.memory[np.flatnonzero(np.isin(remembered, ticks[signals == s])), s] = np.nan
        if stream.signals["last"][s] in wrong.previous[signals == s]:
            used = stream.recent_used[rows, s]
            believed, known = used[used == stream.recent[rows, s]], used[~np.isnan(used)]
            stream.signals["last"][s] = np.concatenate([stream.signals["last"][s : s + 1], known, believed])[-1]
            if not len(believed) and stream.signals["seen"][s] <= np.sum(~np.isnan(wrong.previous[signals == s])):
                stream.signals["seen"][s] = 0


def _measure_recent(engine: Engine, new: Revision, measure: Callable[[int, Floats], object]) -> Revision:
    """Has all members learn the values whose samples are recent enough, and returns the others."""
    offsets = np.where(new.behind <= limits.LATE, engine.stream.recent_marks["offset"][new.ticks(engine) % RECENT], -1)
    if (near := offsets >= 0).any():
        first = int(offsets[near].min())
        y = np.full((offsets.max() + 1 - first, engine.plan.outputs), np.nan)
        y[offsets[near] - first, new.output[near]] = new.value[near]
        measure(first, y)
    return new.where(~near)


def revise(engine: Engine, given: Revision, measure: Callable[[int, Floats], object]) -> None:
    """`measure` learns recent values by offset. Only the process model can learn the others."""
    stream, given = engine.stream, given.where(given.ticks(engine) >= 0)
    found = [(kind, state) for kind, state, _ in engine.members() if isinstance(kind, Process)]
    outputs, afresh = np.unique(given.output).tolist(), set[int]()
    _withdraw(engine, given)
    for _, state in found:
        for output in outputs:
            wrong = given.where((given.output == output) & ~np.isnan(given.previous))
            wrong = wrong.where(process.take_out(state, output, wrong.ticks(engine), wrong.previous))
            if process.matters(state, output, wrong.previous, wrong.value):
                afresh.add(output)
    old = _measure_recent(engine, given.where(~np.isnan(given.value)), measure)
    for kind, state in found:
        for output in outputs if engine.clock["learning"] else ():
            own, s = old.where(old.output == output), engine.inputs + output
            own = own.where(process.take_in(state, output, own.ticks(engine), own.value))
            if len(own.value) >= max(LEAST_ROWS, state.searches["measured"][output] / 4):
                afresh.add(output)
            recent = own.where(own.behind < RECENT)
            rows = recent.ticks(engine) % RECENT
            stream.recent[rows, s] = stream.recent_used[rows, s] = recent.value
        for output in sorted(afresh):
            process.start_over(state, kind.work(), stream, kind.rights, output)
        if afresh or len(old.value) or np.isnan(given.value).any():
            kind.rebuild(state, stream)
