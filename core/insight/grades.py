"""How far to trust one path of the process model, and why."""

from typing import NamedTuple

from livesysid.schema.process import Grade

GOOD = 0.2
"""The half width of a gain's interval, as a share of the gain."""
NEGLIGIBLE = 0.15
"""An input's largest likely effect, as a share of the output's movement, where no effect was found."""
FAINT = 0.03
"""The same where one was."""
FEWEST_ROWS = 30
FEWEST_ROWS_FOR_NONE = 100
"""Where nothing moves the output, a response may only be late."""
SETTLINGS = 1.2
"""The record must be this many settling times long to show where the response ends."""


class Evidence(NamedTuple):
    """Gains are in any one unit."""

    gain: float
    lower: float
    upper: float
    effect: float
    """The largest likely effect, as a share of the output's movement."""
    found: bool
    """Whether the model has a branch for the input."""
    alone: bool
    """Whether it has none for any input."""
    rows: int
    settlings: float
    jitters: bool
    """The input has moved no more than a sensor's noise does."""
    mirrors: str | None
    disputed: bool
    """Other members forecast this output better, and answer the input differently."""
    outside: bool


def _doubt(evidence: Evidence, input: str) -> str:
    if evidence.mirrors:
        return f"{input} has moved with {evidence.mirrors}, so their effects are hard to tell apart. Move one alone."
    if evidence.disputed:
        return "The plant is more complex than the process model, and forecasts lean on models that answer differently."
    if evidence.outside:
        return f"This point lies outside the range that {input} has moved through."
    if evidence.jitters:
        return f"{input} has not moved by more than its noise."
    if evidence.rows < FEWEST_ROWS or (evidence.alone and evidence.rows < FEWEST_ROWS_FOR_NONE):
        return "It is too early: there are few measurements."
    if evidence.settlings < SETTLINGS:
        return "It is too early: the record is short beside the time that the response takes."
    return f"{input} has not moved far or long enough, beside the noise and the disturbances."


def grade(evidence: Evidence, input: str) -> tuple[Grade, str]:
    enough = evidence.rows >= (FEWEST_ROWS_FOR_NONE if evidence.alone else FEWEST_ROWS)
    if enough and evidence.effect <= (FAINT if evidence.found else NEGLIGIBLE) and not evidence.jitters:
        return "none", f"{input} accounts for less than {max(evidence.effect, 0.01):.0%} of the output's movement."
    if not evidence.found or evidence.lower * evidence.upper <= 0:
        return "unknown", _doubt(evidence, input)
    share = max(evidence.upper - evidence.gain, evidence.gain - evidence.lower) / abs(evidence.gain)
    known = f"The gain is known to within {max(share, 0.01):.0%}."
    if share <= GOOD and enough and evidence.settlings >= SETTLINGS:
        return "good", known
    return "rough", f"{known} {_doubt(evidence, input)}"
