"""Sessions and their saved snapshots."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Discriminator, Field, RootModel, Strict, Tag

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Name, Number, Positive
from livesysid.schema.health import Counts, SessionHealth
from livesysid.schema.models import Model
from livesysid.schema.readings import Lateness
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import Inputs, Lags, Outputs, Spec

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
SessionId = Annotated[str, Field(pattern=ID_PATTERN)]


class NewSession(Spec):
    id: SessionId | None = None


class SessionFromSnapshot(Message):
    id: SessionId | None = None
    snapshot: Snapshot


class SessionFromSource(Message):
    """What is left out is as the source has it."""

    id: SessionId | None = None
    source: SessionId
    """The session whose stored samples the new one learns."""
    inputs: Inputs | None = None
    outputs: Outputs | None = None
    sample_time: Positive | None = None
    lateness: Lateness | None = None
    lags: dict[str, Lags] | None = None
    ranges: dict[str, tuple[Number, Number]] | None = None
    seed: Annotated[int, Strict(), Field(ge=0, lt=2**32)] | None = None
    model: Model | None = None


def _source(body: Any) -> str:
    if "source" in body if isinstance(body, dict) else isinstance(body, SessionFromSource):
        return "SessionFromSource"
    from_snapshot = "snapshot" in body if isinstance(body, dict) else isinstance(body, SessionFromSnapshot)
    return "SessionFromSnapshot" if from_snapshot else "NewSession"


class Creation(RootModel[NewSession | SessionFromSnapshot | SessionFromSource]):
    """A spec, a snapshot to carry on from, or another session to learn the samples of."""

    root: Annotated[
        Annotated[NewSession, Tag("NewSession")]
        | Annotated[SessionFromSnapshot, Tag("SessionFromSnapshot")]
        | Annotated[SessionFromSource, Tag("SessionFromSource")],
        Discriminator(_source),
    ]


class Session(Spec):
    id: str
    created: datetime
    first_offset: int
    """The oldest sample that is stored."""
    next_offset: int
    learning: bool
    warning: str | None = None
    """Set if damaged snapshots left the model other than it was. A restore or a retrain clears it."""


class SessionSummary(SessionHealth):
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
    counts: Counts
    """Of all sessions, whatever the query asked for."""


class SessionChange(Message):
    learning: Flag


class Retrain(Message):
    passes: Annotated[int, Strict(), Field(ge=1, le=limits.PASSES)] = 1


class Retrained(Message):
    next_offset: int
    passes: int
    samples: int
    """Samples in one pass."""


class RunningRetrain(Message):
    passes: int
    started: datetime
    progress: float
    """From 0 to 1. It is 0 while the retrain waits for an earlier one."""


class RetrainList(Message):
    retrains: list[RunningRetrain]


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
