"""Creating, listing, freezing and deleting sessions."""

from typing import Annotated, Literal

from fastapi import Query

from livesysid.schema import limits
from livesysid.schema.health import State
from livesysid.schema.sessions import Creation, Session, SessionChange, SessionFromSource, SessionPage
from livesysid.service.live import changes, deriving
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import Live, Sessions
from livesysid.service.store import sessions

router = routing.router("sessions")

_PART_OF_ID = r"^[A-Za-z0-9._-]{0,64}$"
_CURSOR = r"^([0-9]~)?[A-Za-z0-9._-]{0,64}$"
_TEXT = r"^[^\x00]*$"
_CREATIONS = examples(
    names_and_period={"id": "oven", "inputs": ["heater"], "outputs": ["temp"], "sample_time": 5},
    known_lags={
        "inputs": ["heater"],
        "outputs": ["temp"],
        "sample_time": 5,
        "lags": {"temp": [1, 2], "heater": [3, 4]},
    },
    with_another_tag={"source": "oven", "inputs": ["heater", "fan"]},
    hierarchy={
        "inputs": ["u"],
        "outputs": ["y"],
        "model": {
            "kind": "hfnn",
            "learner": {"kind": "stable", "rate": 1.0},
            "blocks": [
                {"name": "fs1", "inputs": ["y@1", "y@2", "y@3"], "rules": 2},
                {"name": "fs2", "inputs": ["u@1", "u@2"], "rules": 2},
                {"name": "fs3", "inputs": ["fs1", "fs2"], "rules": 2},
            ],
        },
    },
)


@router.post("", status_code=201, responses=refusing(404, 409, 410))
async def create_session(registry: Sessions, body: Annotated[Creation, _CREATIONS]) -> Session:
    """Only `inputs` and `outputs` are needed. A session made from a `snapshot` carries on at its `next_offset`."""
    if isinstance(body.root, SessionFromSource):
        return await deriving.derive(registry.backend, body.root)
    return await registry.create(body.root)


@router.get("")
async def list_sessions(
    registry: Sessions,
    prefix: Annotated[str, Query(pattern=_PART_OF_ID, description="Only ids that begin with this.")] = "",
    search: Annotated[
        str, Query(max_length=limits.NAME_LENGTH, pattern=_TEXT, description="Only ids that hold this, in any case.")
    ] = "",
    state: Annotated[State | None, Query(description="Only sessions whose health is in this state.")] = None,
    order: Annotated[Literal["id", "health"], Query(description="`health` puts the worst first.")] = "id",
    after: Annotated[str, Query(pattern=_CURSOR, description="The previous page's `next`.")] = "",
    limit: Annotated[int, Query(ge=1, le=limits.SESSION_PAGE)] = 100,
) -> SessionPage:
    """With each one's health. No model is loaded."""
    listing = sessions.Listing(prefix, search.strip(), state, order == "health", after, limit)
    return await registry.backend.database.read(sessions.page, listing)


@router.get("/{id}")
async def get_session(session: Live) -> Session:
    """The spec with every signal's lags written out, and the offsets."""
    return await session.backend.database.look(sessions.describe, session.id)


@router.patch("/{id}")
async def change_session(
    session: Live, body: Annotated[SessionChange, examples(learn={"learning": True}, freeze={"learning": False})]
) -> Session:
    """`{"learning": false}` freezes what was learned. Samples are still stored and predicted."""
    await changes.set_learning(session, body.learning)
    return await get_session(session)


@router.delete("/{id}", status_code=204)
async def delete_session(registry: Sessions, session: Live) -> None:
    """Removes the session with its samples and snapshots, for good."""
    await registry.delete(session)
