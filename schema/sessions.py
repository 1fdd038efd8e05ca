"""Sessions and their saved snapshots."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Name
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import Spec

SessionId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]


class NewSession(Spec):
    id: SessionId | None = None


class SessionFromSnapshot(Message):
    id: SessionId | None = None
    snapshot: Snapshot


class Session(Spec):
    id: str
    created: datetime
    first_offset: int
    """The oldest sample that is stored."""
    next_offset: int
    learning: bool


class SessionSummary(Message):
    id: str
    created: datetime
    inputs: list[str]
    outputs: list[str]
    kind: str
    next_offset: int
    learning: bool


class SessionPage(Message):
    sessions: list[SessionSummary]
    next: str | None
    """Pass it as `after` for the next page. Null on the last."""


class SessionChange(Message):
    learning: Flag


class Retrain(Message):
    passes: Annotated[int, Strict(), Field(ge=1, le=limits.PASSES)] = 1


class Retrained(Message):
    next_offset: int
    passes: int
    samples: int
    """Samples in one pass."""


class NewSnapshot(Message):
    label: Name | None = None


class SnapshotInfo(Message):
    id: int
    label: str | None
    automatic: bool
    created: datetime
    next_offset: int


class SnapshotList(Message):
    snapshots: list[SnapshotInfo]
