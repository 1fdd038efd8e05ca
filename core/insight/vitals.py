"""What a model shows of its sensors, its fit and its plant, cheaply enough to be asked while samples stream in."""

from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

import numpy as np

from livesysid.core.conditioning.state import EVER, RECENT, in_order
from livesysid.core.insight.diagnostics import verdict_of
from livesysid.core.insight.process import JITTER
from livesysid.core.insight.residuals import ENOUGH, Residuals
from livesysid.core.insight.stretches import Stretch, stretches
from livesysid.core.jit import Floats, table
from livesysid.core.process.state import INSTALLED, Aspect, Search
from livesysid.core.runtime.anchor import process_state
from livesysid.core.runtime.engine import Engine
from livesysid.schema import limits

ABSENT, UNUSUAL = 50, 10
"""A signal is absent after this many samples without a value, and this many times its usual pause."""
HABIT = 10
"""Values before a signal's usual pause is known."""
JUDGED_VALUES, JUDGED_SAMPLES = 100, 300
"""Before these, a model that does not fit is still learning."""
SWINGS = 8
"""Passes of an input through its mean, after which an effect should have shown."""
LARGE_ERROR = 0.25
"""In spans. A plant at rest leaves only noise, which no model fits, but which is small beside its moves."""


class Pulse(NamedTuple):
    """It differs from an earlier one if there is something new to look at."""

    stuck: bytes
    changes: list[int]
    """By output, as the next is."""
    rounds_ended: list[int]


class Change(NamedTuple):
    input: str
    aspect: Aspect
    size: float
    """A gain's or time constant's ratio to what it was, or the samples by which a dead time has grown."""
    age: int
    settling: float
    """Both in samples."""


def _swings(values: Floats) -> int:
    values = values[~np.isnan(values)]
    if not len(values) or np.ptp(values) < 2 * JITTER * abs(values.mean()):
        return 0
    departures = values - values.mean()
    return int(np.count_nonzero(np.diff(departures[np.abs(departures) > np.ptp(values) / 8] > 0)))


class Vitals:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._process = engine, process_state(engine)
        self._stuck, self._names = engine.stream.signals["stuck"], engine.plan.signals
        searches = table(Search, 0) if self._process is None else self._process.searches
        self._changes, self._ended = searches["changes"], searches["ended_at"]

    def pulse(self) -> Pulse:
        return Pulse(self._stuck.tobytes(), self._changes.tolist(), self._ended.tolist())

    def _column(self, s: int) -> Floats:
        """A signal's recent values as they came, without the periods that fill gaps in time."""
        stream = self._engine.stream
        rows = in_order(self._engine.clock.tick, RECENT)
        return np.asarray(stream.recent[rows[stream.recent_marks["offset"][rows] >= 0], s])

    def stuck(self) -> Iterator[tuple[str, float, int]]:
        """Each such signal, with the value that it repeats and for how many samples it has."""
        for s in np.flatnonzero(self._stuck).tolist():
            column = self._column(s)
            at = np.flatnonzero(~np.isnan(column))
            value = float(column[at[-1]]) if len(at) else float(self._engine.stream.signals[s].last)
            yield self._names[s], value, len(column) - 1 - int(at[column[at] != value].max(initial=-1))

    def absent(self, already: Container[str]) -> Iterator[tuple[str, int]]:
        """Each such signal, with the samples since its last value. One that is absent `already` needs a new value."""
        engine = self._engine
        for s in np.flatnonzero(np.isnan(engine.stream.recent[(engine.clock.tick - 1) % RECENT])).tolist():
            signal, column, name = engine.stream.signals[s], self._column(s), self._names[s]
            at = np.flatnonzero(~np.isnan(column))
            pause, usual = len(column) - 1 - int(at.max(initial=-1)), np.inf
            if not signal.seen:
                pause, usual = int(engine.clock.next_offset), limits.LATE / UNUSUAL
            elif len(at) >= HABIT:
                usual = np.diff(at).max()
            elif s >= engine.inputs and signal.seen >= HABIT:
                pause = pause if len(at) else max(pause, int(signal.unmeasured % EVER))
                usual = max((engine.clock.tick - pause) / signal.seen, np.diff(at).max(initial=0))
            # Results that come late leave the newest samples empty, though they do come.
            if s >= engine.inputs and signal.seen:
                pause = min(pause, int(signal.unmeasured))
            if pause >= ABSENT and (name in already or pause >= UNUSUAL * usual):
                yield name, pause

    def _was_tested(self, recent: Floats, lately: bool = False) -> bool:
        state = self._process
        u = recent if state is None or lately else state.input_blocks["mean"][: state.filling[0]["blocks"]]
        return not self._engine.inputs or any(_swings(column) >= SWINGS for column in u.T)

    def fits(self) -> list[Literal["fits", "no_fit", "no_effect"] | None]:
        """By output. None where the recent samples cannot tell."""
        u, measured, predicted = self._engine.recent(RECENT)
        return [self._fit(n, u, Residuals(measured[:, n], predicted[:, n])) for n in range(measured.shape[1])]

    def _fit(self, output: int, u: Floats, residuals: Residuals) -> Literal["fits", "no_fit", "no_effect"] | None:
        engine, state = self._engine, self._process
        verdict, steps = verdict_of(engine, output, residuals), engine.committee.scores[output].steps
        judged = steps >= JUDGED_VALUES and engine.clock.tick >= JUDGED_SAMPLES
        if verdict == "no_fit":
            error, span = residuals.recent().model or 0.0, engine.stream.scales[engine.inputs + output].span
            lately = state is not None and state.heads[output]["branches"] > 0
            failed = judged and error > LARGE_ERROR * span and self._was_tested(u, lately)
            return "no_fit" if failed else None
        if state is None or not engine.inputs:
            return "fits" if verdict == "useful" or (judged and verdict == "no_gain") else None
        if state.heads[output]["branches"]:
            settled = state.structures[output, INSTALLED]["duration"] > state.heads[output]["settling"]
            return "fits" if settled and steps >= ENOUGH else None
        if verdict == "too_early" or not (judged and self._was_tested(u)):
            return None
        return "fits" if verdict == "useful" else "no_effect"

    def change(self, output: int) -> Change:
        """The latest that was found."""
        assert self._process is not None
        search, now = self._process.searches[output], int(self._process.filling[0]["samples"])
        settling = float(self._process.heads[output]["settling"])
        input, aspect = self._names[search.changed_input], Aspect(search.changed_aspect)
        return Change(input, aspect, float(search.changed_size), now - int(search.since), settling)

    @property
    def remembered(self) -> int:
        """The time on the process model's clock, which counts the samples that it has learned."""
        return 0 if self._process is None else int(self._process.filling[0]["samples"])

    def stretches(self, output: int, starts: list[int]) -> list[Stretch]:
        """The gains that the samples since these times show, for each input whose path they show well enough."""
        assert self._process is not None
        return stretches(self._process, output, starts)
