"""How a field of the state is declared: its type, range, start value, and what becomes of it as a model lives.

A part of the state is a named tuple of arrays, each annotated with a `Field`. A table's row is a plain class, whose
columns may be annotated too. A copy takes every field. A frozen model keeps every field that a restore would take.

Whatever goes back over old samples does so in a *twin*: another model of the same spec, fed through the same kernel.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Annotated, Any, NamedTuple

from livesysid.core.jit import Table
from livesysid.schema.limits import MAGNITUDE

Merge = Callable[[Table, Table], None]
"""Changes its first array, given the same field of another model."""

MOST_COUNT = 2**50
"""The largest count in an uploaded snapshot. Counts are stored as doubles, and must have room to go on."""


def keep(mine: Table, other: Table) -> None:
    pass


def take(mine: Table, other: Table) -> None:
    mine[...] = other


def share(mine: Table, other: Table) -> None:
    """For `Life.twin` alone: the twin works on the model's own array."""


class Rescale(Enum):
    """After a change of scale, a blank twin relearns the remembered samples. It either refines or starts over."""

    KEEP = auto()
    """Untouched. A kind of member that keeps all its fields sits the relearning out."""
    RELEARN = auto()
    """Becomes the twin's."""
    REFINE = auto()
    """The same, and a twin that refines starts from the present value."""
    START_OVER = auto()
    """Becomes the twin's only if that started over."""
    LARGEST = auto()
    """Becomes the larger of the two."""


class Life(NamedTuple):
    twin: Merge = keep
    """How a frozen twin gets it, for a `history`, a late value or a rebuild. With `keep` it has the start value."""
    restore: Merge = keep
    """What `adopt` does with the other model's. If the two have learned the same, only `take` is carried out."""
    rescale: Rescale = Rescale.KEEP
    late: bool = False
    """Whether a twin borrows it for the one sample on which it learns a late value. A shared one need not be."""
    rebuild: Merge = keep
    """After a restore, a late value or a relearning, a frozen twin replays the recent samples and offers its own."""


LEARNED = Life(twin=share, restore=take)
"""Freezing holds it, a restore replaces it, a late value teaches it, and a rescale leaves it alone."""
RELEARNED = LEARNED._replace(rescale=Rescale.RELEARN)
REFINED = LEARNED._replace(rescale=Rescale.REFINE)
LIVE = Life()
"""It follows the stream, and nothing else changes it. A twin has its own, from the start value."""
CARRIED = Life(twin=take)
"""The same, but a twin starts from a copy."""
REBUILT = Life(rebuild=take)
"""It follows from the recent samples and what was learned, so it is made again when either changes."""


class Field(NamedTuple):
    """A function in place of a value is given the part's owner: the plan, or the `Members` of a kind."""

    life: Life | None = None
    """A column without one has its table's."""
    shape: Callable[[Any], tuple[int, ...]] = lambda owner: (1,)
    of: type = float
    """`float`, `int`, `bool` or a row's class. A column's type is its annotation."""
    start: Any = 0
    low: Any = None
    high: Any = None
    """By default a float is a value in the user's units, and an int is a count."""
    missing: bool = False
    """Whether it may hold NaN."""
    filled: Callable[[Any], int] | None = None
    """For a ring: given the part, how many rows have been written. Only those are stored, and the count comes first."""
    per_run: bool = False
    """It holds free runs, by lane first. A forecast gets a lane of its own, outside the state."""
    stored: str | bool = True
    """Its name in a snapshot, if that differs, or False for a field that only twins change."""


LARGEST_VALUE = 10 * MAGNITUDE
LARGEST_SQUARE = MAGNITUDE**2.5
Square = Annotated[float, Field(low=0, high=LARGEST_SQUARE)]
"""A size, or a sum of squares."""
