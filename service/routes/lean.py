"""Routes that FastAPI describes but does not run.

Its own handler parses a body twice, checks the reply again and solves dependencies, which together take longer than
learning and committing a sample.
"""

from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.dependencies.utils import request_params_to_args
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from livesysid.schema import limits
from livesysid.schema.sessions import ID_PATTERN, Creation
from livesysid.service import bodies
from livesysid.service.live.registry import Registry
from livesysid.service.live.session import LiveSession


def _registry() -> None:
    """`LeanRoute` supplies a parameter named `registry`."""


def _session(id: Annotated[str, Path(pattern=ID_PATTERN, openapi_examples={"oven": {"value": "oven"}})]) -> None:
    """`LeanRoute` supplies a parameter named `session`, from the id in the path."""


Sessions = Annotated[Registry, Depends(_registry)]
Live = Annotated[LiveSession, Depends(_session)]


class LeanRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        self._takes = get_type_hints(endpoint)
        self._body: type[BaseModel] | None = self._takes.get("body")
        self._values = limits.STATE if self._body is Creation else limits.VALUES
        self._has_parameters = any(
            (self.dependant.path_params, self.dependant.query_params, self.dependant.header_params)
        )
        self.app = self._serve

    def _parameters(self, request: Request) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for fields, given in (
            (self.dependant.path_params, request.path_params),
            (self.dependant.query_params, request.query_params),
            (self.dependant.header_params, request.headers),
        ):
            values, errors = request_params_to_args(fields, given)
            if errors:
                raise RequestValidationError(errors)
            found |= values
        return found

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        registry: Registry = scope["state"]["registry"]
        if not self._body or bodies.is_small(scope):
            response = await self._respond(registry, scope, receive, None)
        else:
            with registry.backend.bodies.claim(self._values) as claim:
                response = await self._respond(registry, scope, receive, claim)
        await response(scope, receive, send)

    async def _respond(
        self, registry: Registry, scope: Scope, receive: Receive, claim: bodies.Claim | None
    ) -> Response:
        arguments = self._parameters(Request(scope)) if self._has_parameters else {}
        if self._body:
            body = await bodies.read(receive, claim)
            arguments["body"] = await registry.backend.work.run_unless(not claim, bodies.parse, self._body, body)
        if "registry" in self._takes:
            arguments["registry"] = registry
        if "session" in self._takes:
            with registry.use(scope["path_params"]["id"]) as session:
                result = await self.endpoint(session=session, **arguments)
        else:
            result = await self.endpoint(**arguments)
        if isinstance(result, Response):
            return result
        if result is None:
            return Response(status_code=204)
        content = result.__pydantic_serializer__.to_json(result)
        return Response(content, self.status_code or 200, media_type="application/json")


def router(tag: str, prefix: str = "/v1/sessions") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=LeanRoute, generate_unique_id_function=lambda r: r.name)
