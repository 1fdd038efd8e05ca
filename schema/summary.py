"""Any stretch of a session's history in a bounded number of points, none of which hides a spike."""

from typing import Literal

from livesysid.schema.base import Message

POINTS = 2_000

ClockKind = Literal["instant", "plant", "seconds"]


class Envelope(Message):
    """Each point's extremes. Null where it has no value."""

    low: list[float | None]
    high: list[float | None]


class Summary(Message):
    start: int
    stop: int
    """The points cover the offsets from `start` up to this. Both are rounded outwards to whole points."""
    next_offset: int
    width: int
    """Samples in a point. With 1, the points are the samples."""
    offset: list[int]
    """Of each point's first sample."""
    t_first: list[float | None]
    t_last: list[float | None]
    """The seconds of each point's first and last sample."""
    rising: bool
    """Every sample has a time, and a later one than the sample before it."""
    clock: ClockKind | None
    """`instant`: since 1970. `plant`: the plant's own clock, counted as if it were UTC. `seconds`: any other."""
    u: dict[str, Envelope]
    y: dict[str, Envelope]
    predicted: dict[str, Envelope]
    error: dict[str, Envelope]
    """Measured less predicted."""
    gaps: list[tuple[float, float]]
    """The times on either side of missing samples. Of those within one point, the longest."""
    restarts: list[int]
    """Offsets that follow a declared break. Of those within one point, the last."""
