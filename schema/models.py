"""The models and learners that a session can ask for. `docs/models.md` has their equations."""

from typing import Annotated, Literal, Self

from pydantic import Field, Strict, model_validator

from livesysid.schema import limits
from livesysid.schema.base import Message, Name

Rate = Annotated[float, Strict(), Field(gt=0, le=1_000)]
RuleCount = Annotated[int, Strict(), Field(ge=1, le=limits.RULES)]
Source = Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH + 12)]
"""The name of a block, or a regressor: `signal@lag`, `signal@lag:change` or `output@lag:error`."""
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
    noise: Annotated[float, Strict(), Field(ge=1e-12, le=1e6)] | None = None
    """R, the variance of the scaled output's noise. By default it is a running mean of the squared error."""
    wander: Annotated[float, Strict(), Field(ge=0, le=1)] = 0.0
    """Lets the constant term follow a moving load: each sample adds this share of the noise to its variance."""


Learner = Annotated[Gradient | Stable | Kalman, Field(discriminator="kind")]


class Consequents(Message):
    consequent: Literal["constant", "linear", "polynomial"] = "constant"
    degree: Annotated[int, Strict(), Field(ge=2, le=3)] = 2
    """The degree of polynomial consequents."""

    @model_validator(mode="after")
    def _degree_is_used(self) -> Self:
        if self.degree != 2 and self.consequent != "polynomial":
            raise ValueError('degree: it needs "consequent": "polynomial"')
        return self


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
    """The process model and a committee of networks, blended by their errors. It needs no settings."""

    kind: Literal["auto"] = "auto"


class Process(Message):
    """The process model alone: a path from each input, and a disturbance."""

    kind: Literal["process"] = "process"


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


Model = Annotated[Auto | Process | Hfnn | Fnn | Dafm | Arx, Field(discriminator="kind")]


Prior = Annotated[float, Strict(), Field(ge=0, le=1e6)]
Value = Annotated[float, Strict(), Field(ge=-100, le=100)]


class Terms(Message):
    """All products of `degree` of the inputs, as part of a consequent."""

    inputs: Sources = Field(default_factory=list)
    degree: Annotated[int, Strict(), Field(ge=0, le=3)] = 1
    prior: Prior | Annotated[list[Prior], Field(max_length=limits.KALMAN_PARAMETERS)]
    """Each coefficient's starting variance. With 0 it keeps its starting value."""
    start: Value | Annotated[list[Value], Field(max_length=limits.KALMAN_PARAMETERS)] = 0.0
    """The starting coefficients: one for all, or one for each rule and term."""


class DetailedBlock(Message):
    """A block with its starting values and priors written out, as `auto`'s members have them."""

    name: Name
    inputs: Sources = Field(default_factory=list)
    centres: Annotated[list[list[Value]], Field(min_length=1, max_length=limits.RULES)] = Field(default=[[]])
    """By rule and input."""
    widths: list[Annotated[float, Strict(), Field(ge=0.05, le=100)]] = Field(default_factory=list)
    """By input."""
    prior: Prior = 0.0
    """The starting variance of the centres and widths. With 0 they stay where they are."""
    terms: Annotated[list[Terms], Field(min_length=1, max_length=16)]

    @property
    def rules(self) -> int:
        return len(self.centres)


class Network(Message):
    """One learning network of one output, with nothing left to defaults."""

    name: Name
    blocks: Annotated[list[DetailedBlock | Block], Field(min_length=1, max_length=limits.BLOCKS)]
    learner: Learner
    predicts: Literal["level", "change", "steps"] = "level"
    """`change` adds the last block's output to the previous value. `steps` does so in units of a typical change."""
    trust: Annotated[float, Strict(), Field(gt=0, le=1)] = 1.0
    """Below 1 the network is an observer: its lags move only this far from its estimates to the measurements."""
    adaptation: Adaptation | None = None
