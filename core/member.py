"""The contract of a kind of member: it predicts, learns, runs free, gives its tangent, and owns its state.

A member serves all outputs. It reads samples in the user's units, and answers in spans, through `scaled`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from livesysid.core.conditioning.review import Needs
from livesysid.core.conditioning.scale import per_span
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, Table
from livesysid.core.state.parts import State
from livesysid.schema.insight import Rule
from livesysid.schema.spec import ResolvedSpec

LANES = 3
"""Trial forecasts that may run at once."""
TRAINED = 8
"""Updates before a member's predictions are used."""


class Seat:
    """What a member answers for one output. A kind's kernels get their own seats, by member and output."""

    estimate: float
    """In spans, and finite."""
    ready: bool
    """Without it the estimate is not used, and the member neither gains nor loses weight."""
    unsureness: float
    """The variance that its parameters give the estimate, over that of the noise, or 0. It lowers the weight."""
    updated: bool
    """Whether `observe` learned from the value."""
    settling: float
    """From `enter`: the samples that its response to the inputs takes to settle, or 0 if it knows of none."""
    strained: bool
    """From `enter`: it has signs of its own that the plant is more than it can describe."""
    answered: bool
    """From `enter`: an input now only answers this output, so its future gives the output's away and trials mislead."""
    revision: int
    """From `enter`: it changes when the member has become another, whose past errors say nothing of it."""
    resolution: float
    """From `enter`: the step between the levels that the output is logged in, which its estimates pass between."""
    wanted: bool
    """Set by the committee, alike for all outputs. `run` may skip a member that is not."""


class Step(NamedTuple):
    """One step of a free run."""

    lane: int
    """Where the run is, in the fields that are `per_run`."""
    tick: int
    u: Floats
    """In the user's units. In a trial, an input is NaN before its first value."""
    measured: Floats
    """Outputs that are already known, to follow and not to learn. It is empty, or has NaN for the others."""
    cautious: bool
    """Whether `unsureness` is asked for. The largest so far counts."""


class Tangent(NamedTuple):
    """x⁺ = x_next + A (x − x0) + B (u − u0), and a kind's share of y − y0 = C (x − x0) + D (u − u0), all scaled."""

    states: list[str]
    a: Floats
    b: Floats
    c: Floats
    d: Floats
    x0: Floats
    x_next: Floats
    centres: Floats
    spans: Floats
    """Users see a state as centre + span × x."""
    poles: list[complex]

    @classmethod
    def of(
        cls, states: list[str], matrices: tuple[Floats, ...], x0: Floats, x_next: Floats, scales: Table, shares: Floats
    ) -> Self:
        """For one member whose (A, B, C, D) are in the user's units."""
        a, b, c, d = matrices
        by_input, to_output = (
            scales["span"][: d.shape[1]],
            (shares[0] * per_span(scales["span"][d.shape[1] :]))[:, None],
        )
        scaled = a, b * by_input, to_output * c, to_output * d * by_input
        return cls(states, *scaled, x0, x_next, np.zeros(len(a)), np.ones(len(a)), np.linalg.eigvals(a).tolist())


def side_by_side(tangents: list[Tangent], inputs: int, outputs: int) -> Tangent:
    states = [state for tangent in tangents for state in tangent.states]
    n, end = len(states), 0
    a, b, c, d = (np.zeros((rows, columns)) for rows in (n, outputs) for columns in (n, inputs))
    x0, x_next, centres, spans = np.zeros((4, n))
    for tangent in tangents:
        own = slice(end, end := end + len(tangent.states))
        a[own, own], b[own], c[:, own] = tangent.a, tangent.b, tangent.c
        d += tangent.d
        x0[own], x_next[own], centres[own], spans[own] = tangent.x0, tangent.x_next, tangent.centres, tangent.spans
    poles = sorted((complex(pole) for tangent in tangents for pole in tangent.poles), key=abs, reverse=True)
    return Tangent(states, a, b, c, d, x0, x_next, centres, spans, poles)


class Report(NamedTuple):
    """One member's part in one output's diagnostics. `schema.insight.Member` says what each figure means."""

    name: str
    learner: str
    updates: int
    parameters: int
    parameter_norm: float
    dropped: int = 0
    projections: int = 0
    step_gain: float = 0.0
    largest_step_gain: float = 0.0
    learning_rate: float = 0.0


class Kernels(NamedTuple):
    """A kind's compiled part. The first four take (wiring, state, work, stream, a `Sample` or a `Step`, seats)."""

    observe: Callable[..., None]
    """Predicts the sample, and then learns it."""
    fork: Callable[..., None]
    """Begins a run in the step's lane, from a copy of the live state."""
    run: Callable[..., None]
    """Takes that run past the step. Neither changes any field but those that are `per_run`."""
    enter: Callable[..., None] | None
    """Sees each sample first, before trials fork from the live state."""
    is_trained: Callable[[State], bool]
    """Whether trials are worth starting."""
    due_in: Callable[[State], int] | None = None
    """Samples, at the least, until `Members.work_off` must run. Python calls it too, so it may call no other kernel."""


class Members(ABC):
    """The members of one kind that a spec has, which may be none. Models of one spec share it, so it never changes.

    Every model passes `wiring`, its state and `work()` to the same compiled code, so their types and numbers of
    dimensions must not depend on the spec.
    """

    name: ClassVar[str]
    """Its key in a spec's `members`."""
    declared: ClassVar[type]
    """The named tuple that declares its state. The fields' functions are given this object."""
    kernels: ClassVar[Kernels]
    anchors: ClassVar[bool] = False
    """Its one member stands outside the others' blend, and holds forecasts to the plant's gain. One kind may."""
    rebuilds_itself: ClassVar[bool] = False
    """It needs more than a twin's few samples, so it has `rebuild` and `take_late`. It sits out a retraining too."""

    depth = 0
    """The longest lag that it needs filled. A gap longer than any member's is a break."""
    lead = 64
    """Recent samples beyond those, that a twin must go through before the fields that are rebuilt have settled."""
    cost = 0
    """Arithmetic steps a sample, roughly."""
    needs = Needs()

    def __init__(self, spec: ResolvedSpec) -> None:
        """A kind with settings checks `spec.members[name]` here, and raises `InputError`."""
        self.spec, self.inputs, self.outputs = spec, len(spec.inputs), len(spec.outputs)
        self.count = int(self.name in spec.members)

    @property
    def prefix(self) -> str:
        """Of its fields' names in a snapshot."""
        return f"{self.name}."

    @property
    def wiring(self) -> tuple[Any, ...]:
        """Read-only tables for its kernels."""
        return ()

    def work(self) -> tuple[Any, ...]:
        """New scratch space for its kernels."""
        return ()

    def consistency(self, state: State) -> Mapping[str, Any]:
        """By field, what must hold of a stored state beyond the declared ranges."""
        return {}

    def work_off(self, state: State, stream: Stream) -> None:
        """Runs between two samples of a learning stream, never in a twin, and must leave `due_in` above 0."""
        raise NotImplementedError

    def is_calm(self, state: State, rows: int) -> bool:
        """Whether these many rows can bring no work that `due_in` does not yet know of."""
        return True

    def rebuild(self, state: State, stream: Stream) -> None:
        """Brings what follows the stream into line with what a restore has given it."""
        raise NotImplementedError

    def take_late(self, state: State, stream: Stream, ticks: Table, y: Floats) -> None:
        """Learns outputs that came after their samples. They are already among the stream's recent ones."""
        raise NotImplementedError

    def untold(self, state: State) -> Table | None:
        """By output and input: where the data has only misled, so that no member's answer to a move is to be used."""
        return None

    def forecast_variances(self, state: State, stream: Stream, u: Floats, shares: Floats) -> Floats | float:
        """By candidate, step and output: what doubt about the inputs' effects adds to the variance that trials show.

        `shares` are its members' parts in the forecast, by output.
        """
        return 0.0

    def depths(self) -> Table:
        """By member and output: samples after a break before it predicts."""
        return np.full((self.count, self.outputs), self.depth)

    @abstractmethod
    def updates(self, state: State) -> Table:
        """By member and output: how many values it has learned."""

    @abstractmethod
    def tangent(self, state: State, stream: Stream, u: Floats, shares: Floats) -> Tangent:
        """About the next sample, at the inputs `u`. `shares` are the members' parts in the forecast, by output."""

    @abstractmethod
    def report(self, state: State, member: int, output: int) -> Report: ...

    def rules(self, state: State, stream: Stream, weights: Floats) -> list[Rule]:
        """`weights` go by member and output."""
        return []
