"""Going back over old samples in a twin: after a change of scale, a restore, or a late value.

No member's field is named here. Each declares what these do to it.
"""

from collections.abc import Callable, Collection
from itertools import pairwise

import numpy as np

from livesysid.core.committee.state import HORIZON
from livesysid.core.conditioning.review import Relearning, review
from livesysid.core.conditioning.state import MEMORY, RECENT, Purpose, in_order
from livesysid.core.jit import Floats, Table
from livesysid.core.member import Members
from livesysid.core.runtime.engine import SHARED_PARTS, Engine
from livesysid.core.runtime.loop import BREAK, admit_late
from livesysid.core.state.parts import Merges, Part

TRIAL_SCORES = "forecasts", "forecast_error", "forecast_baseline", "recent_forecast_error", "recent_forecast_baseline"


def _merge(event: Callable[[Part], Merges], mine: Engine, other: Engine, idle: Collection[Members] = ()) -> None:
    kinds = [None] * SHARED_PARTS + mine.plan.kinds
    for kind, part, own, others in zip(kinds, mine.plan.parts, mine.parts, other.parts, strict=True):
        if kind not in idle:
            event(part)(own, others)


def _breaks(marks: Table) -> Table:
    return np.where(marks["after_break"] | (np.diff(marks["tick"], prepend=marks["tick"][:1] - 1) != 1), BREAK, 0)


def _lead_up(engine: Engine, end: int, idle: Collection[Members] = ()) -> tuple[Engine, Floats, Table]:
    """A twin, and the recent samples and breaks up to the present, from each output's last measurement before `end`."""
    stream, plan, tick = engine.stream, engine.plan, engine.clock["tick"]
    rows = in_order(tick, RECENT)
    before = len(rows) - (tick - end)
    believed = stream.recent[rows, plan.inputs :] == stream.recent_used[rows, plan.inputs :]
    anchor = min(int(column.nonzero()[0][-1]) if column.any() else 0 for column in believed[:before].T)
    start = max(0, min(anchor, before - plan.lead) - plan.depth - 1)
    samples = stream.recent_used[rows[start:]]
    # The first samples fill the lags, so they keep the estimates that stood in for them at the time.
    settled = plan.depth + 1 if start or tick > RECENT else 0
    samples[settled:, plan.inputs :][~believed[start + settled :]] = np.nan
    return engine.twin(tick - len(samples), idle), samples, _breaks(stream.recent_marks[rows[start:]])


def _rebuild(engine: Engine, twin: Engine | None = None, idle: Collection[Members] = ()) -> None:
    """Takes what follows from the recent samples from a twin that has gone through them."""
    idle = [kind for kind in engine.plan.kinds if kind in idle or kind.rebuilds_itself]
    if twin is None:
        twin, samples, gaps = _lead_up(engine, engine.clock["tick"], idle)
        twin.run(samples, gaps)
    _merge(lambda part: part.rebuild, engine, twin, idle)
    engine.clock["trial_age"] = 0


def review_scales(engine: Engine) -> None:
    """Reviews the scales, and relearns the remembered samples if they have changed."""
    stream, plan, clock = engine.stream, engine.plan, engine.clock
    rows = in_order(engine.progress.remembered, MEMORY)
    samples, marks = stream.memory[rows], stream.memory_marks[rows]
    relearning = review(plan.needs, plan.inputs, stream.scales, engine.progress, samples)
    if relearning is Relearning.NONE:
        return
    idle = [kind for kind, part in zip(plan.kinds, plan.parts[SHARED_PARTS:], strict=True) if not part.start_over]
    if len(idle) == len(plan.kinds):
        clock.trial_age = 0
        return
    twin, refining = Engine.blank(plan, idle), relearning is Relearning.REFINE
    twin.stream.scales[:] = stream.scales
    twin.clock.tick, twin.clock.purpose = clock.tick - len(rows), Purpose.REFINE if refining else Purpose.START_OVER
    if refining:
        _merge(lambda part: part.seed, twin, engine)
    twin.run(samples, _breaks(marks))
    _merge(lambda part: part.refine if refining else part.start_over, engine, twin)
    current = marks[-1] == stream.recent_marks[(clock.tick - 1) % RECENT]
    _rebuild(engine, twin if current and twin.clock.unbroken >= min(clock.unbroken, plan.depth) else None, idle)


def adopt(engine: Engine, other: Engine) -> None:
    """Kinds that were idle in the other engine keep what they have."""
    members = list(zip(engine.plan.parts, engine.parts, other.parts, strict=True))[SHARED_PARTS:]
    alike = all(part.learned_alike(own, others) for part, own, others in members)
    if alike and np.array_equal(engine.stream.scales, other.stream.scales):
        _merge(lambda part: part.take_learned, engine, other, other.idle)
        return
    _merge(lambda part: part.restore, engine, other, other.idle)
    _rebuild(engine)
    for kind, state, _ in engine.members():
        if kind.rebuilds_itself and kind not in other.idle:
            kind.rebuild(state, engine.stream)


def _remember_late(engine: Engine, marks: Table, y: Floats) -> None:
    stream = engine.stream
    remembered = stream.memory_marks[: engine.progress["remembered"]]
    rows = np.flatnonzero((remembered["offset"] >= marks["offset"][0]) & (remembered["offset"] <= marks["offset"][-1]))
    at = np.searchsorted(marks["offset"], remembered["offset"][rows])
    same = (remembered["offset"][rows] == marks["offset"][at]) & (remembered["tick"][rows] == marks["tick"][at])
    rows, late = rows[same], y[at[same]]
    stream.memory[rows, engine.inputs :] = np.where(np.isnan(late), stream.memory[rows, engine.inputs :], late)


def _lend(borrower: Engine, lender: Engine) -> None:
    _merge(lambda part: part.lend, borrower, lender)
    for name in TRIAL_SCORES:
        borrower.committee.scores[name] = lender.committee.scores[name]


def _teach(twin: Engine, samples: Floats, gaps: Table, late: Table, learning: bool) -> None:
    """Takes a twin through the samples, and has it learn only the outputs that are marked `late`."""
    edges = np.flatnonzero((late[1:] != late[:-1]).any(axis=1)) + 1
    learned, teaching = twin.stream.signals["learned"][twin.inputs :], np.asarray(late.any(axis=1) & learning)
    for start, stop in pairwise([0, *edges.tolist(), len(late)]):
        twin.clock["learning"], learned[:] = teaching[start], ~late[start]
        twin.run(samples[start:stop], gaps[start:stop])


def learn_late(engine: Engine, rows: Table, y: Floats) -> int:
    """Learns outputs that came after the samples in `rows` of the recent ones. Returns how many caused an update.

    One twin leads up to the first, learns them all in turn, and goes on to the present.
    """
    stream, inputs, learning = engine.stream, engine.inputs, bool(engine.clock["learning"])
    marks, y = stream.recent_marks[rows], y.copy()
    twin, samples, gaps = _lead_up(engine, marks["tick"][0])
    if learning:
        _remember_late(engine, marks, y)
    admit_late(stream, engine.committee, rows, y)
    twin.stream.scales["centre"] = stream.scales["centre"]
    at, late = marks["tick"] - twin.clock["tick"], np.zeros((len(samples), y.shape[1]), bool)
    late[at] = ~np.isnan(y)
    samples[at, inputs:] = np.where(late[at], y, samples[at, inputs:])
    first, end, updates = at[0], at[-1] + 1, engine.committee.scores["updates"].sum()
    # A trial ends on the first late sample, so that a session whose results all come late still weighs its forecasts.
    twin.clock["purpose"], twin.clock["trial_wait"] = Purpose.LATE.value, first + 1 - HORIZON * (first >= HORIZON)
    twin.run(samples[:first], gaps[:first])
    _lend(twin, engine)
    _teach(twin, samples[first:end], gaps[first:end], late[first:end], learning)
    _lend(engine, twin)
    twin.clock["purpose"], twin.clock["learning"] = Purpose.LEAD_UP.value, False
    twin.run(samples[end:], gaps[end:])
    _rebuild(engine, twin)
    for kind, state, _ in engine.members():
        if kind.rebuilds_itself and kind not in engine.idle:
            kind.take_late(state, stream, np.ascontiguousarray(marks["tick"]), y)
    return int(engine.committee.scores["updates"].sum() - updates)
