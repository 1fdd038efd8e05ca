"""Stretches that are marked as bad."""

from typing import Annotated

from fastapi import Path

from livesysid.schema.exclusions import Exclusion, ExclusionList, NewExclusion
from livesysid.service.live import excluding
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import Live
from livesysid.service.store import exclusions

router = routing.router("samples")

Number = Annotated[int, Path(ge=1, le=2**53, openapi_examples={"first": {"value": 1}})]


@router.post("/{id}/exclusions", status_code=201, responses=refusing(410))
async def exclude(
    session: Live, body: Annotated[NewExclusion, examples(by_offset={"start": 0, "stop": 1, "reason": "calibration"})]
) -> Exclusion:
    """Unlearns a stretch, by learning the stored samples again without it. Streaming goes on meanwhile."""
    return await excluding.exclude(session, body)


@router.get("/{id}/exclusions")
async def list_exclusions(session: Live) -> ExclusionList:
    """The oldest mark first."""
    return await session.backend.database.look(exclusions.listing, session.id)


@router.delete("/{id}/exclusions/{n}", status_code=204)
async def delete_exclusion(session: Live, n: Number) -> None:
    """Takes the mark away, and learns the stored samples again."""
    await excluding.lift(session, n)
