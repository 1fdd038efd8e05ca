"""Stretches of samples that are marked as bad, and that the model does not learn."""

from datetime import datetime

from livesysid.schema.base import Message, Name, Offset


class NewExclusion(Message):
    start: Offset | str
    """A number is an offset. Text is a time, in ISO 8601 or in seconds."""
    stop: Offset | str
    """The same, for the first sample that is good again."""
    reason: Name | None = None


class Exclusion(Message):
    id: int
    start: int
    stop: int
    """Both are offsets."""
    first_time: float | str | None
    last_time: float | str | None
    """The times of its first and its last sample, if they have any."""
    reason: str | None
    created: datetime


class ExclusionList(Message):
    exclusions: list[Exclusion]
