"""A model's arrays, and the ways of running samples through them.

Whatever goes back over old samples does so in a twin: an engine with a blank live state, fed through the same kernel.
"""

from typing import Self

import numpy as np

from livesysid.core.conditioning.rest import CALM, TESTED, answers
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.plan import Plan
from livesysid.core.runtime.review import Verdict, review
from livesysid.core.runtime.stream import BREAK, NEVER, REFUSED, admit_late, stream
from livesysid.core.state.tables import HORIZON, Learned, Live

NO_GAPS = np.zeros(0, np.int64)
LEAD = 64
"""Samples that an observer needs to settle."""
NOISE = ["noise", "low_noise"]
STATISTICS = ["counted", "mean", "variance"]


def in_order(count: int, size: int) -> Table:
    """The rows of a ring that `count` values were written to, the oldest first."""
    return np.arange(max(0, count - size), count) % size


def _breaks(marks: Table) -> Table:
    return np.where(marks["after_break"] | (np.diff(marks["tick"], prepend=marks["tick"][:1] - 1) != 1), BREAK, 0)


class Engine:
    def __init__(self, plan: Plan, learned: Learned, live: Live) -> None:
        self.plan, self.learned, self.live = plan, learned, live
        self.inputs = len(plan.spec.inputs)
        self.clock, self.progress = live.clock[0], learned.progress[0]
        self._arrays = (plan.wiring, learned, live, plan.work())

    def copy(self) -> Self:
        return type(self)(self.plan, Learned(*map(np.copy, self.learned)), Live(*map(np.copy, self.live)))

    def feed(self, u: Floats, y: Floats, gaps: Table) -> Floats | None:
        """Learns the samples and returns their predictions, or None, with nothing changed, if a value is too large."""
        predicted = np.empty(y.shape)
        done = stream(*self._arrays, u, y, gaps, predicted, 0, True)
        while done < len(y):
            if done == REFUSED:
                return None
            if self.progress.remembered >= self.progress.review_at:
                self._review()
            else:
                self._test_rest()
            done = stream(*self._arrays, u, y, gaps, predicted, done, True)
        return predicted

    def run(self, samples: Floats, gaps: Table = NO_GAPS) -> None:
        """Takes samples, inputs and outputs side by side, on the scale as it is."""
        u, y = samples[:, : self.inputs].copy(), samples[:, self.inputs :].copy()
        stream(*self._arrays, u, y, gaps, np.empty(y.shape), 0, False)

    def recent(self, most: int) -> tuple[Floats, Floats, Floats]:
        """The latest inputs, outputs and predictions. An output that was missing or wild is NaN."""
        live = self.live
        rows = in_order(self.clock.tick, len(live.recent))[-most:]
        used = live.recent_used[rows]
        y = np.where(live.recent[rows] == used, used, np.nan)
        return used[:, : self.inputs], y[:, self.inputs :], live.recent_predicted[rows]

    def _test_rest(self) -> None:
        u, y, _ = self.recent(min(self.clock.calm - CALM, TESTED))
        self.clock.answering, self.clock.tested_at = answers(u, y, self.plan.depth), self.clock.calm

    def _review(self) -> None:
        learned = self.learned
        rows = in_order(self.progress.remembered, len(learned.memory))
        samples, marks = learned.memory[rows], learned.memory_marks[rows]
        verdict = review(self.plan, learned.scales, self.progress, samples)
        if verdict is Verdict.KEEP:
            return
        twin = Engine(self.plan, self.plan.learned()._replace(scales=learned.scales.copy()), self.plan.live())
        taken = ["theta", "factor", "variance", "standings"]
        if verdict is Verdict.REFINE:
            # Errors on samples that θ has already seen would flatter it, so the blends and the bands stay as they are.
            twin.learned.theta[:], twin.learned.standings[NOISE] = learned.theta, learned.standings[NOISE]
            twin.clock.trial_age = -NEVER
        twin.clock.tick = self.clock.tick - len(rows)
        twin.run(samples, _breaks(marks))
        if verdict is Verdict.START_OVER:
            taken += ["blends", "weights", "grams"]
            self.live.spreads[:] = twin.live.spreads
        for name in taken:
            getattr(learned, name)[:] = getattr(twin.learned, name)
        self.live.signals[STATISTICS] = twin.live.signals[STATISTICS]
        records = self.live.records
        records["largest_gain"] = np.maximum(records["largest_gain"], twin.live.records["largest_gain"])
        current = marks[-1] == self.live.recent_marks[(self.clock.tick - 1) % len(self.live.recent)]
        if current and twin.clock.unbroken >= min(self.clock.unbroken, self.plan.depth):
            self._take_lags(twin)
        else:
            self._prime()

    def twin(self, tick: int = 0) -> "Engine":
        """A frozen engine that shares these parameters and believes every value, to be led up to some sample."""
        learned, live = self.learned, self.plan.live()
        scales = learned.scales.copy()
        scales["values"] = np.minimum(scales["values"], 1)
        live.signals[:], live.records[:] = self.live.signals, self.live.records
        live.signals["calm_values"] = live.signals["unmeasured"] = live.records["tracing"] = 0
        live.clock["tick"], live.clock["learning"], live.clock["trial_age"] = tick, False, -NEVER
        scratch = learned._replace(
            scales=scales,
            progress=learned.progress.copy(),
            memory=np.empty_like(learned.memory),
            memory_marks=np.empty_like(learned.memory_marks),
        )
        return Engine(self.plan, scratch, live)

    def _lead_up(self, end: int) -> tuple["Engine", Floats, Table]:
        """A twin, and the recent samples and breaks that take it to tick `end` from each output's last measurement."""
        live = self.live
        rows = in_order(self.clock.tick, len(live.recent))
        rows = rows[: len(rows) - (self.clock.tick - end)]
        believed = live.recent[rows, self.inputs :] == live.recent_used[rows, self.inputs :]
        anchor = min(int(column.nonzero()[0][-1]) if column.any() else 0 for column in believed.T)
        start = max(0, min(anchor, len(rows) - LEAD) - self.plan.depth - 1)
        samples = live.recent_used[rows[start:]]
        # The first samples fill the lags, so they keep the estimates that stood in for them at the time.
        settled = self.plan.depth + 1 if start or self.clock.tick > len(live.recent) else 0
        samples[settled:, self.inputs :][~believed[start + settled :]] = np.nan
        return self.twin(end - len(samples)), samples, _breaks(live.recent_marks[rows[start:]])

    def _prime(self) -> None:
        """Rebuilds the windows from the recent samples, after the scale, the parameters or a sample has changed."""
        twin, samples, gaps = self._lead_up(self.clock.tick)
        twin.run(samples, gaps)
        self._take_lags(twin)

    def _take_lags(self, twin: "Engine") -> None:
        live = self.live
        live.windows[:], live.traces[:] = twin.live.windows, twin.live.traces
        live.records["tracing"] = twin.live.records["tracing"]
        live.signals["last"], live.signals["unmeasured"] = twin.live.signals["last"], twin.live.signals["unmeasured"]
        self.learned.scales[self.learned.scales["values"] == 0] = twin.learned.scales[
            self.learned.scales["values"] == 0
        ]
        self.clock.trial_age = 0

    def adopt(self, other: "Engine") -> None:
        same = all(np.array_equal(getattr(self.learned, n), getattr(other.learned, n)) for n in ("theta", "scales"))
        for array, adopted in zip(self.learned, other.learned, strict=True):
            array[:] = adopted
        # A band must not be narrower than the adopted model's own was.
        mine, theirs = self.live.spreads, other.live.spreads
        if not same:
            mine["variance"] = np.maximum(mine["variance"], theirs["variance"])
            mine[~theirs["count"].any(axis=1)] = 0
        # Retraining fits a dafm's rules to the statistics of all its passes. A saved snapshot's rest on fewer values.
        fuller = other.live.signals["counted"] > self.live.signals["counted"]
        self.live.signals[STATISTICS][fuller] = other.live.signals[STATISTICS][fuller]
        if not same:
            self._prime()

    def learn_late(self, row: int, y: Floats) -> int:
        """Learns outputs that came after the sample in `row` of the recent ones. Returns how many caused an update."""
        live, learned, mark = self.live, self.learned, self.live.recent_marks[row]
        twin, samples, gaps = self._lead_up(mark.tick)
        late = np.concatenate([live.recent_used[row, : self.inputs], np.full(len(y), np.nan)])
        remembered = (learned.memory_marks["tick"] == mark.tick) & (learned.memory_marks["offset"] == mark.offset)
        remembered[self.progress.remembered :] = False
        for output in np.flatnonzero(~np.isnan(y)).tolist():
            learned.memory[remembered & self.clock.learning, self.inputs + output] = y[output]
            if admit_late(self.plan.wiring, learned, live, row, output, float(y[output])):
                late[self.inputs + output] = y[output]
        # The trial ends on the late sample, so that a session whose results all come late still weighs its forecasts.
        twin.clock.trial_age = HORIZON - 1 - len(samples) if len(samples) >= HORIZON else -NEVER
        twin.run(samples, gaps)
        twin.live.spreads[:], twin.clock.learning = live.spreads, self.clock.learning
        twin.run(late[None], np.array([BREAK if mark.after_break else 0]))
        live.spreads[:], live.records[:] = twin.live.spreads, twin.live.records
        live.scores["updates"] += twin.live.scores["updates"]
        self._prime()
        return int(twin.live.scores["updates"].sum())
