"""Errors as RFC 9457 problem details."""

from enum import StrEnum

from livesysid.schema.base import Message


class ProblemType(StrEnum):
    """Tells apart the problems that share a status. Any other is `about:blank`."""

    ID_TAKEN = "/problems/id-taken"
    OFFSET_GAP = "/problems/offset-gap"
    SAMPLES_DIFFER = "/problems/samples-differ"
    READINGS_OPEN = "/problems/readings-open"
    NOT_MEASURED = "/problems/not-measured"
    NOT_IDENTIFIED = "/problems/not-identified"
    NO_SAMPLES = "/problems/no-samples"
    RETRAIN_STOPPED = "/problems/retrain-stopped"
    AUTOMATIC_SNAPSHOT = "/problems/automatic-snapshot"
    TOO_MANY_SNAPSHOTS = "/problems/too-many-snapshots"
    TOO_NEW = "/problems/too-new"
    DAMAGED = "/problems/damaged"


class Fault(Message):
    field: str
    """A dotted path, such as `y.temp`."""
    row: int | None = None
    """Counted from 0, within the request."""
    message: str


class Problem(Message):
    type: str = "about:blank"
    """Such as `/problems/offset-gap`, where the status alone does not say what to do."""
    title: str
    status: int
    detail: str
    errors: list[Fault] | None = None
    expected_offset: int | None = None
