"""What a learner is given, and what it keeps."""

from typing import Annotated, NamedTuple

from livesysid.core.jit import Floats
from livesysid.core.state.fields import LARGEST_SQUARE, Field, Life, Rescale, Square, take

RECORDED = Life(twin=take, late=True)


class Record:
    """A network's evidence of stability."""

    updates: int
    dropped: int
    projections: int
    gain: Square
    largest_gain: Annotated[float, Field(RECORDED._replace(rescale=Rescale.LARGEST), low=0, high=LARGEST_SQUARE)]
    rate: Square


class Parameters(NamedTuple):
    """Views of one network's parameters that learn."""

    theta: Floats
    factor: Floats
    """U of their covariance P = U D Uᵀ: the part above the diagonal, column by column."""
    variance: Floats
    """D."""


class Lesson(NamedTuple):
    """One error to learn from. Its gradient is in `Work`."""

    error: float
    """e = ŷ − y."""
    unit: float
    """What the last block's output is multiplied by. The noise is kept in that block's units."""
    uncertainty: float
    """gᵀPg."""
    news: int
    """How much it counts as evidence of a changed plant."""
    through_estimates: bool
    """Whether the gradient has passed through a run of the network's own estimates."""
