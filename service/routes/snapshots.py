"""Saving, downloading and restoring models."""

from typing import Annotated

from fastapi import Path, Response

from livesysid.schema.sessions import NewSnapshot, Session, SnapshotInfo, SnapshotList
from livesysid.schema.snapshot import Snapshot
from livesysid.service.live import changes, downloads
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import IdempotencyKey, Live, Reply
from livesysid.service.routes.sessions import get_session
from livesysid.service.store import snapshots

router = routing.router("snapshots")

Number = Annotated[int, Path(ge=0, le=2**53, description="A snapshot's id.", openapi_examples={"first": {"value": 1}})]


@router.post("/{id}/snapshots", status_code=201, responses=refusing(409))
async def save_snapshot(
    session: Live,
    body: Annotated[NewSnapshot, examples(labelled={"label": "before the overhaul"})],
    idempotency_key: IdempotencyKey = None,
) -> SnapshotInfo:
    """Keeps the model as it is now, until the snapshot is deleted."""
    return await changes.save(session, body.label, idempotency_key)


@router.get("/{id}/snapshots")
async def list_snapshots(session: Live) -> SnapshotList:
    """Saved and automatic ones, the oldest first."""
    return SnapshotList(snapshots=await session.backend.database.read(snapshots.listing, session.id))


@router.get("/{id}/snapshots/{n}", response_model=Snapshot)
async def get_snapshot(session: Live, reply: Reply, n: Number) -> Response:
    """A self-contained document, from which a session or the library can carry on."""
    stored = await downloads.stored_snapshot(session, n)
    reply.expect(values := len(stored.data) // 8)
    return await reply.write(await downloads.document(session, stored), values)


@router.post("/{id}/snapshots/{n}/restore")
async def restore_snapshot(session: Live, n: Number) -> Session:
    """Rolls back what was learned. Samples, offsets and the `learning` switch carry on."""
    await changes.restore(session, n)
    return await get_session(session)


@router.delete("/{id}/snapshots/{n}", status_code=204, responses=refusing(409))
async def delete_snapshot(session: Live, n: Number) -> None:
    """Removes a saved snapshot. Its id is never used again."""
    await changes.discard(session, n)
