"""What orchestrators and monitors ask."""

import asyncio
from contextlib import suppress

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from livesysid.schema.health import Status
from livesysid.service.errors import ServiceError
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import refusing
from livesysid.service.routes.routing import Sessions
from livesysid.service.store import fleet

router = routing.router("operations", prefix="")


@router.get("/healthz")
async def get_health() -> Status:
    """The process is up."""
    return Status(status="ok")


@router.get("/readyz", responses=refusing(503))
async def get_readiness(registry: Sessions) -> Status:
    """The database answers promptly too, and has its tables."""
    registry.backend.committer.check_ready()
    await registry.backend.database.check_ready()
    return Status(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={
        200: {"description": "Prometheus's text format.", "content": {"text/plain": {"schema": {"type": "string"}}}}
    },
)
async def get_metrics(registry: Sessions) -> Response:
    """This process's metrics and, if the database answers promptly, the counts of all sessions by health."""
    database, tallied = registry.backend.database, None
    with suppress(ServiceError, TimeoutError):
        tallied = await asyncio.wait_for(database.look(fleet.tally), database.prompt)
    registry.backend.metrics.count_sessions(tallied)
    return Response(generate_latest(registry.backend.metrics.registry), media_type=CONTENT_TYPE_LATEST)
