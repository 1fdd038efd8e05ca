"""A model's arrays, ready for the kernels."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np

from livesysid.core.committee.dispatch import Roster, Seated
from livesysid.core.committee.state import Committee, Tally
from livesysid.core.conditioning.state import Purpose, Stream, in_order
from livesysid.core.jit import Floats, Table
from livesysid.core.member import Members
from livesysid.core.runtime.loop import loop
from livesysid.core.runtime.plan import Plan
from livesysid.core.state.parts import State

NO_GAPS = np.zeros(0, np.int64)
SHARED_PARTS = 2
"""The stream and the committee, which come before the members' parts."""


class Engine:
    def __init__(self, plan: Plan, parts: Sequence[State], idle: Collection[Members] = ()) -> None:
        """`parts` go as the plan's do. Kinds that are `idle` see no samples."""
        self.plan, self.parts, self.idle = plan, parts, idle
        self.stream: Stream = parts[0]
        self.committee: Committee = parts[1]
        self.inputs, self.clock, self.progress = plan.inputs, self.stream.clock[0], self.stream.progress[0]
        self.verdicts = np.zeros(len(plan.signals), np.int64)
        """On the latest sample's values."""

    @classmethod
    def blank(cls, plan: Plan, idle: Collection[Members] = ()) -> Self:
        return cls(plan, [part.start() for part in plan.parts], idle)

    def copy(self) -> Self:
        parts = [part.copy(own) for part, own in zip(self.plan.parts, self.parts, strict=True)]
        return type(self)(self.plan, parts, self.idle)

    def twin(self, tick: int = 0, idle: Collection[Members] = ()) -> Self:
        """A frozen engine that shares what this one has learned and believes every value, to lead up to some sample."""
        parts = [part.twin(own) for part, own in zip(self.plan.parts, self.parts, strict=True)]
        twin = type(self)(self.plan, parts, idle)
        twin.clock["tick"], twin.clock["learning"], twin.clock["purpose"] = tick, False, Purpose.LEAD_UP.value
        return twin

    def members(self) -> Iterator[tuple[Members, State, slice]]:
        """Each kind that the model has, with its state and its seats."""
        kinds = zip(self.plan.kinds, self.parts[SHARED_PARTS:], self.plan.seats, strict=True)
        return iter(sorted((entry for entry in kinds if entry[0].count), key=lambda entry: entry[2].start))

    def updates(self) -> Table:
        """By member and output."""
        return np.concatenate([kind.updates(state) for kind, state, _ in self.members()])

    def roster(self, states: Sequence[State]) -> Roster:
        """With new scratch space, so that calls which change nothing can overlap."""
        plan = self.plan
        return tuple(
            Seated(seats.start, seats.start if kind in self.idle else seats.stop, wiring, state, kind.work())
            for kind, seats, wiring, state in zip(plan.kinds, plan.seats, plan.wirings, states, strict=True)
        )

    @cached_property
    def loop(self) -> Callable[[Floats, Floats, Table, Floats, int, bool], int]:
        """The compiled loop on this model's arrays, which still takes its arguments from `u` on."""
        roster, tally = self.roster(self.parts[SHARED_PARTS:]), Tally.new(self.plan.members, self.plan.outputs)
        return partial(loop, self.stream, self.committee, roster, tally, self.verdicts)

    def run(self, samples: Floats, gaps: Table = NO_GAPS) -> None:
        """Takes samples, inputs and outputs side by side, on the scale as it is and with no work in Python."""
        u, y = samples[:, : self.inputs].copy(), samples[:, self.inputs :].copy()
        self.loop(u, y, gaps, np.empty(y.shape), 0, False)

    def recent(self, most: int) -> tuple[Floats, Floats, Floats]:
        """The latest inputs, outputs and predictions. An output that was missing or wild is NaN."""
        stream = self.stream
        rows = in_order(self.clock.tick, len(stream.recent))[-most:]
        used = stream.recent_used[rows]
        y = np.where(stream.recent[rows] == used, used, np.nan)
        return used[:, : self.inputs], y[:, self.inputs :], stream.recent_predicted[rows]
