"""A resolved spec as the flat, read-only tables that kernels walk.

A network keeps its numbers in slots: slot 0 is the constant 1, then come its regressors, then its blocks' outputs.
"""

from enum import IntEnum
from typing import NamedTuple

from livesysid.core.jit import Floats, Index, Table, kernel, view


class Update(IntEnum):
    GRADIENT = 0
    STABLE = 1
    KALMAN = 2


class Form(IntEnum):
    """How a regressor is read from its column."""

    VALUE = 0
    CHANGE = 1
    MEAN = 2
    """A `dafm`'s ȳ."""


class NetworkRow:
    signal: Index
    """Its output's place among all signals, where inputs come first."""
    errors: Index
    """The column of the window that holds what it missed each sample by."""
    output: Index
    member: Index
    depth: int
    """Its largest lag."""
    first_regressor: Index
    regressors: Index
    first_block: Index
    blocks: Index
    first_parameter: Index
    parameters: Index
    """Those that learn. Fixed ones follow them."""
    predicts_change: bool
    in_steps: bool
    reads_errors: bool
    trust: float
    learner: int
    """An `Update`."""
    per_block: bool
    forgetting: float
    noise: float
    """0 for a running mean."""
    least_noise: float
    wander: float
    first_factor: Index
    """Where its covariance factor starts."""
    traced: Index
    """How many of its own past estimates the gradient passes through."""
    first_trace: Index
    adaptive: bool
    """A `dafm`, to which the remaining fields belong."""
    published: bool
    mean_of: Index
    """δ, or 0 for the mean of all outputs."""


class RegressorRow:
    column: Index
    form: Index
    lag: int


class BlockRow:
    slot: Index
    rules: Index
    first_premise: Index
    premises: Index
    first_term: Index
    terms: Index
    reads_blocks: bool
    """Whether a term holds another block's output."""
    first_rule: Index
    """This and the remaining offsets count from the start of the block's network."""
    first_value: Index
    """Where `Work.term` holds its terms."""
    centres: Index
    widths: Index
    consequents: Index
    w2: Index
    first_learning: Index
    learning: Index
    """How many of its parameters learn."""


class TermRow:
    """A consequent's term is the product of three slots."""

    a: Index
    b: Index
    c: Index


class Wiring(NamedTuple):
    networks: Table
    """By output and, within an output, by member."""
    regressors: Table
    blocks: Table
    premises: Table
    """Slots."""
    terms: Table
    rate: Floats
    """Each parameter's learning rate or, under `kalman`, its prior variance."""
    floor: Floats
    ceiling: Floats


class Work(NamedTuple):
    """Scratch space, for one network at a time."""

    value: Floats
    """By slot."""
    slope: Floats
    """∂ŷ/∂value."""
    term: Floats
    firing: Floats
    """φ, by rule."""
    conclusion: Floats
    """w, by rule."""
    placed: Floats
    """A `dafm` block's parameters as the statistics place them."""
    gradient: Floats
    step: Floats
    projected: Floats
    """Uᵀg, for `kalman`."""
    by_lag: Floats
    """∂ŷ by each of its own past outputs."""


@view
def own(net: NetworkRow, values: Floats) -> Floats:
    """The network's part of an array that has one value for each parameter, without the fixed ones."""
    return values[net.first_parameter : net.first_parameter + net.parameters]


@kernel
def unit(net: NetworkRow, scales: Table) -> float:
    """What the last block's output is multiplied by."""
    return float(scales[net.signal].step) if net.in_steps else 1.0
