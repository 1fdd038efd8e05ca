"""A session's health, what has happened to it, and how its gains have moved. None of these loads its model."""

from typing import Annotated, Literal

from fastapi import Query, Response
from sqlalchemy import Connection

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.schema.health import EventPage, Gains, SessionHealth
from livesysid.service.routes import routing
from livesysid.service.routes.routing import Live, Reply
from livesysid.service.store import fleet, sessions

router = routing.router("health")

_POINT_VALUES = 10
"""About what one point weighs in a reply."""


@router.get("/{id}/health")
async def get_session_health(session: Live) -> SessionHealth:
    """Whether the session needs attention, and why."""
    return await session.backend.database.look(fleet.health_of, session.id)


@router.get("/{id}/events")
async def list_events(
    session: Live,
    after: Annotated[int | None, Query(ge=0, le=2**53, description="An event's id, such as a page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.SESSION_PAGE)] = 100,
    order: Annotated[Literal["oldest", "newest"], Query(description="Which come first.")] = "oldest",
) -> EventPage:
    """Reasons for attention as they arose and ended, and what users did to the model."""
    return await session.backend.database.read(fleet.event_page, session.id, after, limit, order == "newest")


@router.get("/{id}/gains", response_model=Gains)
async def get_gains(
    session: Live,
    reply: Reply,
    input: Annotated[str | None, Query(description="Only this input's paths.")] = None,
    output: Annotated[str | None, Query(description="Only this output's.")] = None,
) -> Response:
    """Each path's gain in one stretch of samples after another, where fouling and wear show first."""

    def query(connection: Connection) -> Gains:
        head, spec = sessions.head_and_spec(connection, session.id)
        for field, name, names in ("input", input, spec.inputs), ("output", output, spec.outputs):
            if name is not None and name not in names:
                raise InputError(field, f"is not one of {names}")
        return fleet.gains_of(connection, head, spec, input, output)

    found = await session.backend.database.read(query)
    return await reply.write(found, _POINT_VALUES * sum(len(path.points) for path in found.paths))
