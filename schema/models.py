"""The models and learners that a session can ask for. `docs/models.md` has their equations."""

from typing import Annotated, Literal

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Message, Name

Rate = Annotated[float, Strict(), Field(gt=0, le=1_000)]
RuleCount = Annotated[int, Strict(), Field(ge=1, le=limits.RULES)]
Source = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH + 8)]
"""A regressor, written `signal@lag`, or the name of a block."""
Sources = Annotated[list[Source], Field(max_length=limits.REGRESSORS)]


class Rates(Message):
    """One rate for each kind of parameter: ρ₁, ρ₂ and ρ₃ of the `dafm` paper."""

    consequent: Rate
    centre: Rate
    width: Rate


class Gradient(Message):
    """Plain gradient descent. It diverges if the rate is too high."""

    kind: Literal["gradient"] = "gradient"
    rate: Rate | Rates = 0.1


class Stable(Message):
    """The gradient step divided by 1 + ‖g‖², with a rate of at most 1."""

    kind: Literal["stable"] = "stable"
    rate: Rate | Rates = 1.0
    normalisation: Literal["network", "block"] = "network"
    """`network` keeps the step gain below 1. `block` normalises each block alone, as the paper does."""


class Kalman(Message):
    """The stable law in the metric of the parameters' covariance."""

    kind: Literal["kalman"] = "kalman"
    forgetting: Annotated[float, Strict(), Field(ge=0.9, le=1)] = 0.9995
    prior: Annotated[float, Strict(), Field(ge=1e-6, le=1e6)] = 1.0
    """The parameters' starting variance, on scaled signals."""


Learner = Annotated[Gradient | Stable | Kalman, Field(discriminator="kind")]


class Consequents(Message):
    consequent: Literal["constant", "linear", "polynomial"] = "constant"
    degree: Annotated[int, Strict(), Field(ge=2, le=3)] = 2
    """The degree of polynomial consequents."""


class Block(Consequents):
    """Gaussian rules over some regressors or other blocks' outputs."""

    name: Name
    inputs: Sources
    """The premise: regressors, written `signal@lag`, or names of blocks."""
    rules: RuleCount = 4
    consequent_inputs: Sources | None = None
    """What linear and polynomial consequents use. By default, the premise's inputs."""


Blocks = Annotated[list[Block], Field(min_length=1, max_length=limits.BLOCKS)]


class Adaptation(Message):
    """How a `dafm` block follows the signals' running statistics."""

    form: Literal["centred", "published"] = "centred"
    output_mean: Annotated[int, Strict(), Field(ge=1, le=limits.LAG)] | Literal["all"] = 1
    """δ: ȳ is the mean of the last δ outputs, or of all of them."""
    window: Annotated[int, Strict(), Field(ge=2, le=10**9)] | None = None
    """Samples after which the statistics fade, so that they follow drift. By default they never do."""


class Auto(Message):
    """A committee of networks, blended by their recent errors. It needs no settings."""

    kind: Literal["auto"] = "auto"


class Hfnn(Message):
    """A hierarchy of rule blocks."""

    kind: Literal["hfnn"] = "hfnn"
    blocks: Blocks | None = None
    """An acyclic graph whose last block gives the prediction. By default, one is built from the lags."""
    learner: Learner = Stable()


class Fnn(Consequents):
    """One rule block over all regressors."""

    kind: Literal["fnn"] = "fnn"
    rules: RuleCount = 20
    learner: Learner = Stable()


class Dafm(Consequents, Adaptation):
    """One rule block whose rules move with the signals' running statistics."""

    kind: Literal["dafm"] = "dafm"
    rules: RuleCount = 10
    learner: Learner = Stable()


class Arx(Consequents):
    """A linear or polynomial ARX model: one rule with no premise."""

    kind: Literal["arx"] = "arx"
    consequent: Literal["constant", "linear", "polynomial"] = "linear"
    learner: Learner = Kalman()


Model = Annotated[Auto | Hfnn | Fnn | Dafm | Arx, Field(discriminator="kind")]


class Network(Message):
    """One learning network of one output, with nothing left to defaults."""

    name: Name
    blocks: Blocks
    learner: Learner
    predicts: Literal["level", "change"] = "level"
    """`change` adds the last block's output to the previous value."""
    adaptation: Adaptation | None = None
