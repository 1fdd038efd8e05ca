"""Every error as an RFC 9457 problem."""

import logging
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute, Route

from livesysid.core import InputError, NotIdentifiedError, NotMeasuredError, TooNewError
from livesysid.schema.problem import Fault, Problem, ProblemType
from livesysid.service import errors

MEDIA_TYPE = "application/problem+json"
FAULTS = 20
"""The most that one problem lists."""
log = logging.getLogger(__name__)

_STATUS: dict[type[Exception], int] = {
    errors.UnauthorisedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.TooSlowError: 408,
    errors.ConflictError: 409,
    errors.GoneError: 410,
    errors.TooLargeError: 413,
    errors.DamagedError: 500,
    errors.BrokenError: 500,
    errors.UnavailableError: 503,
    errors.LockedError: 503,
    errors.NewerReleaseError: 503,
}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
EXPECTED: tuple[type[Exception], ...] = (
    *_STATUS,
    ClientDisconnect,
    InputError,
    NotIdentifiedError,
    NotMeasuredError,
    RequestValidationError,
    HTTPException,
)

_BOUNDS = {"less_than", "less_than_equal", "greater_than", "greater_than_equal"}
# Pydantic names the branch of a union in an error's path. The user wrote no such key.
_SOURCES = {"body", "query", "path", "header", "NewSession", "SessionFromSnapshot", "SessionFromSource"}
_BRANCHES = {
    "model": {"auto", "hfnn", "fnn", "dafm", "arx"},
    "learner": {"gradient", "stable", "kalman"},
    "start": {"constrained-int", "str"},
    "stop": {"constrained-int", "str"},
    "rate": {"constrained-float", "Rates"},
    "output_mean": {"constrained-int", "literal['all']"},
}


def _fault(error: Mapping[str, Any]) -> Fault:
    path: list[str | int] = []
    for part in error["loc"]:
        if part not in (_BRANCHES.get(str(path[-1]), ()) if path else _SOURCES):
            path.append(part)
    row = path.pop() if path and isinstance(path[-1], int) else None
    field, message = ".".join(map(str, path)), error["msg"].removeprefix("Value error, ")
    if error["type"] in _BOUNDS:
        # Pydantic writes out every digit of 1e100.
        message = re.sub(r"\d{20,}", lambda digits: f"{float(digits[0]):g}".replace("e+", "e"), message)
    if not path and error["type"] == "value_error":
        # A check across fields has no path, and begins its message with the field.
        field, _, message = message.partition(": ")
    return Fault(field=field[:1000] or "body", row=row, message=message[:2000])


def _problem(status: int, detail: str, type: ProblemType | None = None, **more: Any) -> Problem:
    return Problem(type=type or "about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, **more)


def _invalid(faults: Sequence[Fault], status: int = 422, type: ProblemType | None = None) -> Problem:
    first = faults[0]
    row = "" if first.row is None else f", row {first.row}"
    return _problem(status, f"{first.field}{row}: {first.message}", type, errors=faults)


def describe(error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        found = error.errors()
        # Whatever else this release finds wrong with a newer snapshot follows from that.
        if newer := [e for e in found if e["type"] == "value_error" and e["loc"][-2:] == ("snapshot", "version")]:
            return _invalid([_fault(newer[0])], type=ProblemType.TOO_NEW)
        return _invalid([_fault(e) for e in found[:FAULTS]], 400 if found[0]["type"] == "json_invalid" else 422)
    if isinstance(error, InputError):
        fault = Fault(field=error.field, row=error.row, message=error.message)
        return _invalid([fault], type=ProblemType.TOO_NEW if isinstance(error, TooNewError) else None)
    if isinstance(error, HTTPException):
        known = {404: "There is no such route. /docs lists them.", 405: "This route does not take that method."}
        return _problem(error.status_code, known.get(error.status_code, error.detail))
    if isinstance(error, NotIdentifiedError):
        return _problem(409, str(error), ProblemType.NOT_IDENTIFIED)
    if isinstance(error, NotMeasuredError):
        return _problem(409, str(error), ProblemType.NOT_MEASURED)
    if isinstance(error, errors.DamagedError):
        log.error("Stored data is damaged", extra={"reason": str(error)})
    if isinstance(error, errors.ServiceError):
        return _problem(_STATUS[type(error)], str(error), error.type, expected_offset=error.expected_offset)
    if isinstance(error, ClientDisconnect):
        return _problem(400, str(error))
    return _problem(500, "The service failed. Its log has the reason.")


def respond(error: Exception) -> Response:
    problem = describe(error)
    headers = error.headers if isinstance(error, HTTPException) else HEADERS.get(problem.status)
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)


def handle_in(app: FastAPI, routes: Sequence[BaseRoute]) -> None:
    async def handler(request: Request, error: Exception) -> Response:
        response = respond(error)
        if response.status_code == 405:
            # The router names only the methods of the first route with this path.
            found = (r for r in routes if isinstance(r, Route) and r.path_regex.match(request.scope["path"]))
            methods = {method for route in found for method in route.methods or ()} or {"GET"}
            response.headers["Allow"] = ", ".join(sorted(methods | ({"HEAD"} if "GET" in methods else set())))
        return response

    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, handler)
