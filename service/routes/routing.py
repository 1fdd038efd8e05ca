"""What routes share: their dependencies, and a body that is read within the limits."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Header, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from livesysid.schema.sessions import ID_PATTERN
from livesysid.service import bodies
from livesysid.service.live.registry import Registry
from livesysid.service.live.session import LiveSession
from livesysid.service.replies import Replier

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
# An id that breaks the pattern names no session, so it gets 404 like any other.
_ID = Path(json_schema_extra={"pattern": ID_PATTERN}, openapi_examples={"oven": {"value": "oven"}})


def _registry_of(request: Request) -> Registry:
    registry: Registry = request.scope["state"]["registry"]
    return registry


def _replier_of(request: Request) -> Replier:
    return Replier(request.scope["state"]["claim"], _registry_of(request).backend.json_work)


# FastAPI would run a plain function in a thread.
async def _registry(request: Request) -> Registry:
    return _registry_of(request)


async def _replier(request: Request) -> Replier:
    return _replier_of(request)


async def _session(request: Request, id: Annotated[str, _ID]) -> AsyncIterator[LiveSession]:
    with _registry_of(request).use(id) as session:
        yield session


Sessions = Annotated[Registry, Depends(_registry)]
Live = Annotated[LiveSession, Depends(_session, scope="function")]
Reply = Annotated[Replier, Depends(_replier)]
IdempotencyKey = Annotated[
    str | None, Header(pattern=r"^[ -~]{1,200}$", description="Repeating a key returns the first result.")
]


class _Parsed(Request):
    """A request whose body is already a message, which Pydantic then passes on unchecked."""

    def __init__(self, request: Request, message: BaseModel) -> None:
        # A body is JSON whatever its header says, as `curl -d` calls it a form.
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._message = message

    async def body(self) -> bytes:
        """FastAPI asks only whether there is one."""
        return b"{}"

    async def json(self) -> BaseModel:
        return self._message


class LimitedRoute(APIRoute):
    """FastAPI's own route, but for reading the parameter `body`, which it would do unbounded, on the event loop."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        if not (kind := get_type_hints(self.endpoint).get("body")):
            return handler

        async def limited(request: Request) -> Response:
            threads = _registry_of(request).backend.json_work
            return await handler(_Parsed(request, await bodies.receive(kind, request.scope, request.receive, threads)))

        return limited


class LeanRoute(APIRoute):
    """For posting samples, where solving dependencies would take longer than learning one.

    It calls its endpoint with a `Live`, a `Reply` and the body.
    """

    def get_route_handler(self) -> Handler:
        kind = get_type_hints(self.endpoint)["body"]

        async def lean(request: Request) -> Response:
            registry = _registry_of(request)
            body = await bodies.receive(kind, request.scope, request.receive, registry.backend.json_work)
            with registry.use(request.path_params["id"]) as session:
                response: Response = await self.endpoint(session, _replier_of(request), body)
            return response

        return lean


def router(tag: str, prefix: str = "/v1/sessions", route_class: type[APIRoute] = LimitedRoute) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=route_class, generate_unique_id_function=lambda r: r.name)
