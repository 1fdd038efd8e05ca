"""The process model as a kind of member."""

import math

import numpy as np

from livesysid.core.conditioning.review import Needs
from livesysid.core.conditioning.state import Stream
from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, Table
from livesysid.core.member import Kernels, Members, Report, Tangent
from livesysid.core.process import kernels, search
from livesysid.core.process.bands import added_variances
from livesysid.core.process.disturbance import STATES
from livesysid.core.process.install import go_live
from livesysid.core.process.kernels import Work
from livesysid.core.process.memory import FULL, consistency, place_of
from livesysid.core.process.moves import most_branches
from livesysid.core.process.state import DELAYS, INSTALLED, ProcessState, memory_of
from livesysid.core.process.tangent import tangent_of
from livesysid.schema.spec import ResolvedSpec


class Process(Members):
    name = "process"
    declared = ProcessState
    kernels = Kernels(kernels.observe, kernels.fork, kernels.run, kernels.enter, kernels.is_trained, kernels.due_in)
    anchors = True
    rebuilds_itself = True
    depth = 63

    def __init__(self, spec: ResolvedSpec) -> None:
        super().__init__(spec)
        if spec.members.get(self.name):
            raise InputError("spec.members.process", "takes no settings")
        self.branches = most_branches(self.inputs)
        self.cost = self.outputs * (2_000 + 100 * self.branches)
        lags = [spec.lags.get(name, [0]) for name in spec.inputs]
        self.rights = search.Rights(np.array([bool(x) for x in lags], bool), np.array([0 in x for x in lags], bool))
        self.needs = Needs(may_loop=frozenset(s for s, x in enumerate(lags) if {0, 1} <= {*x}))

    def work(self) -> Work:
        inputs, branches = self.count * self.inputs, self.count * self.branches
        values = np.zeros(self.count * (self.inputs + self.outputs))
        return Work(
            np.empty((DELAYS, inputs)), values, np.zeros(branches), np.zeros(branches), np.zeros((STATES, STATES))
        )

    def consistency(self, state: ProcessState) -> dict[str, Table]:
        ring = state.ring[0]
        return consistency(memory_of(state)) | {"ring.first": ring["first"] <= ring["end"]}

    def is_calm(self, state: ProcessState, rows: int) -> bool:
        """A round that one of the rows calls for begins `NOTICE` samples later."""
        return rows <= kernels.NOTICE and state.filling[0]["blocks"] + rows <= FULL

    def work_off(self, state: ProcessState, stream: Stream) -> None:
        search.work_off(state, self.work(), stream, self.rights)

    def rebuild(self, state: ProcessState, stream: Stream) -> None:
        with np.errstate(all="ignore"):
            for output in range(self.outputs):
                go_live(state, self.work(), stream, output)

    def carry_on(self, state: ProcessState, source: ProcessState, tick: int) -> None:
        """Makes the samples that the source ended with those before this tick."""
        (first, end), blocks = source.ring[0].item(), state.blocks[: state.filling[0]["blocks"]]
        blocks["tick"] = np.maximum(blocks["tick"] + tick - end, 0)
        state.ring[0], state.logged[:] = (max(first + tick - end, 0), tick), np.nan
        state.delayed[:] = np.roll(source.delayed, tick - end, axis=0)

    def take_late(self, state: ProcessState, stream: Stream, ticks: Table, y: Floats) -> None:
        if stream.clock[0]["learning"]:
            kernels.add_late(state, *place_of(memory_of(state), ticks), y)
        self.rebuild(state, stream)

    def untold(self, state: ProcessState) -> Table | None:
        """An input that has only ever answered an output."""
        held = (state.searches["held_since"] > 0) & ~state.heads["ready"]
        return state.loops["answering"] & held[:, None] if held.any() else None

    def forecast_variances(self, state: ProcessState, stream: Stream, u: Floats, shares: Floats) -> Floats | float:
        return added_variances(state, stream, u, shares[0])

    def depths(self) -> Table:
        return np.zeros((self.count, self.outputs), np.int64)

    def updates(self, state: ProcessState) -> Table:
        return np.asarray(state.searches["updates"] * state.heads["ready"])[None]

    def tangent(self, state: ProcessState, stream: Stream, u: Floats, shares: Floats) -> Tangent:
        return tangent_of(self.spec, state, stream, u, shares)

    def report(self, state: ProcessState, member: int, output: int) -> Report:
        progress, fitted = state.searches[output], state.priors[output, INSTALLED] > 0
        return Report(
            name=self.name,
            learner="kalman",
            updates=progress["updates"],
            parameters=int(fitted.sum()),
            parameter_norm=math.hypot(*state.values[output, INSTALLED][fitted]),
            step_gain=progress["gain"],
            largest_step_gain=progress["largest_gain"],
        )
