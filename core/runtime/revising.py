"""Outputs of any age that come late, are corrected or are withdrawn."""

from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.state import RECENT, in_order
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.engine import Engine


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


def withdraw(engine: Engine, wrong: Revision) -> None:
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
