"""What test to run next. Values are in the user's units, and times in the process model's unit."""

from typing import Literal

from pydantic import Field

from livesysid.schema.base import Flag, Message, Name, Number, Positive
from livesysid.schema.process import Grade
from livesysid.schema.tuning import Point


class AdviceRequest(Point):
    input: Name | None = None
    output: Name | None = None
    """Either narrows the advice to that signal's paths."""
    limits: dict[str, tuple[Number, Number]] = Field(default_factory=dict)
    """[low, high] by signal. A signal that is to be moved stays by default in the range that it has been through."""
    longest: Positive | None = None
    """The time that one test may take."""
    feedback: Flag | None = None
    """Whether a controller sets the input from the output. By default, as the data suggests."""


class Move(Message):
    t: float
    """From the start of the test."""
    value: float


class PlantTest(Message):
    input: str
    output: str
    grade: Grade
    reason: str
    """This and `grade` are the path's, as it is now."""
    move: Literal["input", "set_point"]
    """The set point is the output's."""
    steps: list[Move]
    """The last goes back to the present value. There are none if the limits leave no room."""
    duration: float
    expected_width: float | None
    """Half the gain's interval afterwards, as a share of the gain. Null while nothing is known of the response."""
    text: str
    """The same in words."""


class Advice(Message):
    next_offset: int
    time_unit: Literal["s", "samples"]
    tests: list[PlantTest]
    """One for each path that is `rough` or `unknown`. Run them one at a time."""
