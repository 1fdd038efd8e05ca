"""The application factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from livesysid.core import prepare
from livesysid.service import page, problems
from livesysid.service.access import Access
from livesysid.service.budget import Budget
from livesysid.service.gate import Gate
from livesysid.service.live.backend import Backend
from livesysid.service.live.registry import Registry
from livesysid.service.metrics import Metrics
from livesysid.service.routes import (
    exclusions,
    handoff,
    health,
    model,
    openapi,
    readings,
    samples,
    sessions,
    snapshots,
    stream,
    watch,
)
from livesysid.service.routes import page as page_routes
from livesysid.service.settings import Settings
from livesysid.service.store.database import Database
from livesysid.service.uploads import Uploads

DESCRIPTION = """\
Learns a plant's dynamics while it runs. Create a session with your signals' names, post samples in their own units,
and ask for forecasts. The examples build on one another: run them from the top.

`/v1/sessions/{id}/stream` is a WebSocket that takes the bodies of **post_samples**, and acknowledges each in turn.
`/api/v2/write?bucket={id}` takes readings as InfluxDB line protocol.
"""


def create_app(settings: Settings) -> FastAPI:
    """Migrates the database and loads the kernels, so that the first request waits for neither."""
    database, metrics = Database(settings.database.get_secret_value(), settings.database_timeout), Metrics()
    database.open(settings.database_wait)
    prepare()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        registry = Registry(Backend(settings, database, metrics))
        try:
            yield {"registry": registry, "budget": Budget(), "uploads": Uploads()}
            await registry.close()
        finally:
            database.abandon()
            registry.backend.close()
            database.close()

    app = FastAPI(
        title="livesysid",
        version="1",
        description=DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.database_name = database.name
    # The hot path is matched first, and without a router in between.
    app.router.routes += samples.hot.routes
    routers = [
        module.router for module in (samples, readings, exclusions, sessions, model, handoff, watch, snapshots, health)
    ]
    routers += page_routes.ROUTERS
    for router in routers:
        app.include_router(router)
    app.router.routes.append(stream.route)
    page.mount(app)
    openapi.describe(app)
    problems.handle_in(app, [route for router in (samples.hot, *routers) for route in router.routes])
    app.add_middleware(Gate, Access(settings, database), metrics, settings.access_log)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.lower().rstrip("/") for origin in settings.allowed_origins],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    return app
