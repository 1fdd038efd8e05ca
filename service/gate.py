"""The one middleware: it lets a request in, lends it memory, and then counts and logs it."""

import asyncio
import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livesysid.service import problems
from livesysid.service.access import Access
from livesysid.service.budget import Claim
from livesysid.service.errors import ServiceError, UnavailableError
from livesysid.service.metrics import Metrics

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, app: ASGIApp, access: Access, metrics: Metrics, access_log: bool) -> None:
        self._app, self._access, self._metrics, self._access_log = app, access, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        app, began, status = self._app, perf_counter(), 0
        try:
            self._access.check(scope)
        except ServiceError as refusal:
            app = problems.respond(refusal)
        if scope["type"] == "websocket":
            return await app(scope, receive, send)

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        claim = scope["state"]["claim"] = Claim(scope["state"]["budget"])
        try:
            await app(scope, receive, noting_status)
        except asyncio.CancelledError:
            if status:
                raise
            # Only a shutdown that has waited long enough cancels a request.
            stopping = UnavailableError("The service is shutting down. Send the request again.")
            await problems.respond(stopping)(scope, receive, noting_status)
        finally:
            claim.release()
            status = status or 500
            seconds = perf_counter() - began
            self._metrics.answered(scope["method"], getattr(scope.get("route"), "path", "other"), status, seconds)
            if self._access_log:
                fields = {"method": scope["method"], "path": scope["path"], "status": status}
                log.info("Request", extra={**fields, "seconds": round(seconds, 6), "client": scope.get("client")})
        return None
