"""The process model's state: its memory, what the search has found, and the filters that run the model live."""

from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from livesysid.core.conditioning.state import RECENT
from livesysid.core.jit import Floats, Table, view
from livesysid.core.member import LANES
from livesysid.core.process.curves import RULES
from livesysid.core.process.disturbance import STATES
from livesysid.core.process.memory import BLOCKS, Block, Filling, InputBlock, Memory, OutputBlock
from livesysid.core.process.model import CORRECTIONS, LOADS, LONGEST_DEAD_TIME, WIDTH
from livesysid.core.process.record import Scale
from livesysid.core.process.uncertainty import POINTS, TIMES, Doubt
from livesysid.core.state.fields import CARRIED, LEARNED, LIVE, Field, Square

DELAYS = 4096
"""Inputs that are kept. They cover the longest dead time before the oldest of the recent samples."""
MODES = 2 + CORRECTIONS
FIRST_ROUND = 16
"""Measurements before the first search."""
DRAFT, INSTALLED = range(2)
"""An output's two models: the one that the search works on, and the one that answers."""
LARGE = 1e30
"""No scaled number is larger, so that products of a few stay finite."""

Scaled = Annotated[float, Field(low=-LARGE, high=LARGE)]
Size = Annotated[float, Field(low=0, high=LARGE)]
Input = Annotated[int, Field(high=lambda process: max(process.inputs - 1, 0))]
BranchCount = Annotated[int, Field(high=lambda process: process.branches)]


class Move(IntEnum):
    """The next step in an output's round of the search."""

    NONE = 0
    REFIT = 1
    GROW = 2
    RESHAPE = 3
    BEND = 4
    INSTALL = 5


class Schedule:
    due_at: Annotated[int, Field(start=2**50)]
    """On the memory's clock: when there is work in Python, other than merging."""


class Search:
    """Times are on the memory's clock."""

    move: Annotated[int, Field(high=Move.INSTALL)]
    branch: int
    """For `Move.RESHAPE`, the branches that are still to be tried."""
    full: bool
    """Whether this round, or the next, looks for another structure."""
    grown: int
    """Branches that this round has added."""
    measured: int
    next_round: Annotated[int, Field(start=FIRST_ROUND)]
    next_full_round: int
    """Both are counts of measurements."""
    ended_at: int
    """When the latest round ended."""
    patience: int
    """Samples after that before a surprise may start a round. It doubles with each that does."""
    owed: int
    """The search is paid for by samples, up to this time."""
    declined: bool
    """The latest full round left out an input that looks promising, so that is no reason for another."""
    surprise: Size
    """How far the innovations have lately outgrown their variance."""
    since: int
    """The plant was another before this."""
    changes: int
    changed_input: Input
    held_since: int
    """1 more than the time since which some input has only answered the output, or 0."""
    updates: int
    gain: Size
    largest_gain: Size


class Structure:
    branches: BranchCount
    rounds: int
    """0 until there is a model."""
    duration: int
    rows: int
    """Of the record that it was fitted to."""
    explained: Scaled
    """The share of the output's variance there that the branches account for."""
    strained: bool
    revision: int
    """How often a round has changed the paths materially."""
    resolution: Size
    """Between the levels of a coarse sensor, or 0."""
    level: Scaled
    level_variance: Size
    ramp: Scaled
    ramp_variance: Size
    """The disturbance at the end of that record."""


class BranchKind:
    input: Input
    integrates: bool


class LoadRow:
    time: int
    variance: Size
    """0 in a row that is not used."""
    lag: Size


class Loop:
    """Tests of whether an input only answers an output."""

    tested: int
    answered: int
    answering: bool


class Activity:
    """An input's running mean, and its sum of squares about that."""

    seen: bool
    mean: float
    energy: Square
    energy_known: Square
    """As it was when it last started a round."""


class Ring:
    """The ticks that the delay line holds."""

    first: int
    end: int


class Head:
    """One output's live filter. Variances are multiples of `variance`, which is the white noise's."""

    ready: bool
    branches: BranchCount
    centre: float
    span: Square
    curved: bool
    curve_centre: Scaled
    curve_span: Size
    integrates: bool
    settling: Size
    strained: bool
    resolution: Size
    reading: Scaled
    """The latest one."""
    variance: Size
    drive_time: Size
    load_time: Size
    drive_noise: Size
    load_noise: Size
    unsettled: Size
    level: Scaled
    ramp: Scaled
    drive: Scaled
    load: Scaled
    bias: Scaled
    """The recent mean of the innovations, in their deviations."""
    excess: Size
    """Their recent mean square, in the same unit."""


class Filter:
    """One branch, live."""

    input: Input
    delay: Annotated[int, Field(high=LONGEST_DEAD_TIME)]
    fraction: Annotated[float, Field(low=0, high=1)]
    """The dead time is `delay` less this."""
    centre: float
    span: Square
    reach: Size
    """How many spans from the centre its gain is known well enough to carry."""
    curved: bool
    balance: Scaled
    direct: Scaled
    slope: Scaled
    modes: Annotated[int, Field(high=MODES)]
    integral: Scaled
    response: Scaled
    """At the latest sample."""


class Mode:
    pole_real: Annotated[float, Field(low=-1, high=1)]
    pole_imag: Annotated[float, Field(low=-1, high=1)]
    residue_real: Scaled
    residue_imag: Scaled
    real: Scaled
    imag: Scaled


def _learned(shape: Callable[[Any], tuple[int, ...]], of: type = float, **more: Any) -> Field:
    return Field(LEARNED, shape, of, **more)


def _blocks(signals: Callable[[Any], tuple[int, ...]], of: type) -> Field:
    return _learned(lambda p: (BLOCKS, *signals(p)), of, filled=lambda state: state.filling[0].blocks)


_SCALED: dict[str, Any] = {"low": -LARGE, "high": LARGE}
_SIZES: dict[str, Any] = {"low": 0, "high": LARGE}
_HEADS = Field(CARRIED, lambda p: (p.outputs,), Head)
_FILTERS = Field(CARRIED, lambda p: (p.outputs, p.branches), Filter)
_MODES = Field(CARRIED, lambda p: (p.outputs, p.branches, MODES), Mode)
_CONSEQUENTS = Field(CARRIED, lambda p: (p.outputs, 1 + p.branches, 2, RULES), **_SCALED)
_MULTIPLIERS = _learned(lambda p: (p.outputs, p.branches), start=1.0, low=0, high=10)


def _in_lanes(field: Field) -> Field:
    return field._replace(life=LIVE, shape=lambda p: (LANES, *field.shape(p)), per_run=True)


class ProcessState(NamedTuple):
    """Arrays go by output first, and the model's parts go output first and then by branch."""

    filling: Annotated[Table, Field(LEARNED, of=Filling)]
    blocks: Annotated[Table, _blocks(lambda p: (), Block)]
    input_blocks: Annotated[Table, _blocks(lambda p: (p.inputs,), InputBlock)]
    output_blocks: Annotated[Table, _blocks(lambda p: (p.outputs,), OutputBlock)]
    activities: Annotated[Table, _learned(lambda p: (p.inputs,), Activity)]
    loops: Annotated[Table, _learned(lambda p: (p.outputs, p.inputs), Loop)]
    schedule: Annotated[Table, Field(LEARNED, of=Schedule)]
    searches: Annotated[Table, _learned(lambda p: (p.outputs,), Search)]

    structures: Annotated[Table, _learned(lambda p: (p.outputs, 2), Structure)]
    """This and the next five go on by `DRAFT` and `INSTALLED`."""
    scales: Annotated[Table, _learned(lambda p: (p.outputs, 2, p.inputs + 1), Scale)]
    kinds: Annotated[Table, _learned(lambda p: (p.outputs, 2, p.branches), BranchKind)]
    loads: Annotated[Table, _learned(lambda p: (p.outputs, 2, LOADS), LoadRow)]
    values: Annotated[Floats, _learned(lambda p: (p.outputs, 2, 1 + p.branches, WIDTH), **_SCALED)]
    priors: Annotated[Floats, _learned(lambda p: (p.outputs, 2, 1 + p.branches, WIDTH), **_SIZES)]
    doubts: Annotated[Table, _learned(lambda p: (p.outputs, p.inputs), Doubt)]
    gain_doubts: Annotated[Floats, _learned(lambda p: (p.outputs, p.inputs, len(POINTS)), **_SIZES)]
    response_doubts: Annotated[Floats, _learned(lambda p: (p.outputs, p.inputs, len(TIMES)), **_SIZES)]
    multipliers: Annotated[Floats, _MULTIPLIERS]
    """What samples since the latest round have made of each branch's size."""
    multiplier_covariances: Annotated[Floats, _learned(lambda p: (p.outputs, p.branches, p.branches), **_SCALED)]

    ring: Annotated[Table, Field(LIVE, of=Ring)]
    delayed: Annotated[
        Floats, Field(LIVE, lambda p: (DELAYS, p.inputs), missing=True, filled=lambda state: state.ring[0].end)
    ]
    logged: Annotated[
        Floats,
        Field(
            LEARNED._replace(restore=LIVE.restore),
            lambda p: (RECENT, p.outputs),
            missing=True,
            filled=lambda state: state.ring[0].end,
        ),
    ]
    """A ring of its own predictions, for the committee to weigh when a value comes late."""
    heads: Annotated[Table, _HEADS]
    filters: Annotated[Table, _FILTERS]
    modes: Annotated[Table, _MODES]
    consequents: Annotated[Floats, _CONSEQUENTS]
    covariances: Annotated[Floats, Field(CARRIED, lambda p: (p.outputs, STATES, STATES), **_SCALED)]
    """Of the disturbance."""
    sensitivities: Annotated[Floats, Field(LIVE, lambda p: (p.outputs, p.branches, STATES), **_SCALED)]
    """What the disturbance filter has made of each branch's response."""

    run_heads: Annotated[Table, _in_lanes(_HEADS)]
    run_filters: Annotated[Table, _in_lanes(_FILTERS)]
    run_modes: Annotated[Table, _in_lanes(_MODES)]
    run_consequents: Annotated[Floats, _in_lanes(_CONSEQUENTS)]
    run_multipliers: Annotated[Floats, _in_lanes(_MULTIPLIERS)]


@view
def memory_of(state: ProcessState) -> Memory:
    return Memory(state.filling, state.blocks, state.input_blocks, state.output_blocks)
