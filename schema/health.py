"""Which sessions need attention, what has happened to them, and how their gains have moved."""

from datetime import datetime
from typing import Literal

from livesysid.schema.base import Message
from livesysid.schema.insight import Diagnostics
from livesysid.schema.process import Estimate

State = Literal["attention", "learning", "ok"]
Reason = Literal["stuck", "absent", "changed", "no_fit", "silent", "late_input"]
"""Both go from the worst."""
EventKind = Literal[Reason, "cleared", "ready", "frozen", "thawed", "restored", "retrained", "relearned"]


class Status(Message):
    """The answer of the service's own health checks."""

    status: Literal["ok"]


class Finding(Message):
    reason: Reason
    signal: str | None = None
    """The signal at fault. Null if it is the whole session."""
    input: str | None = None
    """For `changed`: the input whose path to `signal` it is."""
    what: Literal["gain", "dead_time", "time_constant"] | None = None
    """For `changed`: what changed most. Null if the data cannot tell."""
    message: str


class Health(Message):
    state: State
    reasons: list[Reason]
    """Why the state is `attention`, the worst first."""
    since: datetime
    """When the state began, on the service's clock."""
    findings: list[Finding]
    """The reasons in detail, for the first few signals of each."""


class SessionHealth(Message):
    health: Health
    last_data: datetime | None
    """When the service last stored a value of this session. Null until it has."""


class SessionDiagnostics(SessionHealth, Diagnostics):
    pass


class Counts(Message):
    attention: int
    learning: int
    ok: int


class Event(Message):
    id: int
    """Counts a session's events from 1."""
    kind: EventKind
    """A reason that arose, `cleared` when one ended, `ready` when `learning` ended, or what a user did."""
    time: datetime
    """When it was noticed, on the service's clock."""
    offset: int
    """The session's `next_offset` then."""
    t: float | None = None
    """The newest sample's own time then, in seconds, if it had one."""
    start: int | None = None
    """About the offset at which it began, if that was earlier."""
    reason: Reason | None = None
    """The one that arose or ended. The next three are as in a finding."""
    signal: str | None = None
    input: str | None = None
    what: Literal["gain", "dead_time", "time_constant"] | None = None
    message: str


class EventPage(Message):
    events: list[Event]
    next: int | None
    """Pass it as `after` for the next page. Null on the last."""


class GainPoint(Estimate):
    """The gain that the samples from `start` up to `offset` show by themselves, with its 95% interval."""

    start: int
    offset: int
    time: datetime
    """When it was worked out, on the service's clock."""
    t: float | None
    """The last sample's own time, in seconds, if it had one."""


class PathGains(Message):
    input: str
    output: str
    integrating: bool
    """Then the gains are slopes."""
    points: list[GainPoint]
    """The oldest first."""


class Gains(Message):
    paths: list[PathGains]
    """Those that have a point, by output and then by input."""
