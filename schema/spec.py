"""What defines a session's model."""

from typing import Annotated, Any, Self

from pydantic import Field, Strict, model_validator

from livesysid.schema import limits
from livesysid.schema.base import Message, Name, Number, Positive
from livesysid.schema.models import Auto, Model, Network
from livesysid.schema.readings import LATENESS, Lateness

Lags = Annotated[list[Annotated[int, Strict(), Field(ge=0, le=limits.LAG)]], Field(max_length=limits.LAG + 1)]
Inputs = Annotated[list[Name], Field(max_length=limits.INPUTS)]
Outputs = Annotated[list[Name], Field(min_length=1, max_length=limits.OUTPUTS)]


class Options(Message):
    """The optional part of a spec."""

    sample_time: Positive | None = None
    """The sample period in seconds. A column `t` needs it."""
    lateness: Lateness = LATENESS
    """How many seconds a period waits for its readings."""
    lags: dict[str, Lags] = Field(default_factory=dict)
    """The past samples that the model may use, by signal. A signal not named gets default lags."""
    ranges: dict[str, tuple[Number, Number]] = Field(default_factory=dict)
    """Fixes a signal's scaling as [low, high]. A signal not named finds its own scale."""
    seed: Annotated[int, Strict(), Field(ge=0, lt=2**32)] = 0
    model: Model = Auto()


class Spec(Options):
    inputs: Inputs
    outputs: Outputs

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        signals = self.inputs + self.outputs
        if repeated := [name for name in signals if signals.count(name) > 1]:
            raise ValueError(f"inputs, outputs: signal names must be unique, and {repeated[0]!r} is repeated")
        for field, named in (("lags", self.lags), ("ranges", self.ranges)):
            if unknown := [name for name in named if name not in signals]:
                raise ValueError(f"{field}: {unknown[0]!r} is not a signal; the signals are {signals}")
        for name, lags in self.lags.items():
            if len(set(lags)) < len(lags):
                raise ValueError(f"lags.{name}: a lag is repeated")
            if name in self.outputs and 0 in lags:
                raise ValueError(f"lags.{name}: an output's lags start at 1")
        for name, (low, high) in self.ranges.items():
            if not high - low > 1 / limits.MAGNITUDE:
                raise ValueError(f"ranges.{name}: give [low, high], with low below high")
        return self


class ResolvedSpec(Spec):
    """A spec with every signal's lags and every network written out, so that new defaults never change it."""

    lateness: Lateness = Field(default=LATENESS, exclude_if=lambda seconds: seconds == LATENESS)
    networks: dict[str, Annotated[list[Network], Field(min_length=1, max_length=limits.MEMBERS)]]
    """Each output's networks."""
    members: dict[Name, dict[str, Any]] = Field(default_factory=dict, exclude_if=lambda members: not members)
    """The members that are not networks, each of which serves all outputs: their settings, by kind."""
