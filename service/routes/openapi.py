"""The OpenAPI document: examples, problems and the key."""

from functools import cache
from typing import Any

from fastapi import Body, FastAPI

from livesysid.schema.problem import Problem
from livesysid.service.access import PROBES
from livesysid.service.problems import MEDIA_TYPE

_SESSION = "/v1/sessions/{id}"
MEANINGS = {
    400: "The body is not JSON.",
    401: "The API key is missing or wrong.",
    403: "The key is read-only, or the Host or Origin is not allowed.",
    404: "There is no such session or snapshot.",
    408: "A large body stopped arriving.",
    409: "The request does not fit the session's present state.",
    410: "The samples in question are no longer stored.",
    413: "The body is past a limit.",
    422: "A field is wrong, and nothing has changed.",
    500: "Stored data is damaged, or the database lacks a table.",
    503: "The database is unavailable, or the service is busy. Try again after `Retry-After` seconds.",
}


def examples(**bodies: Any) -> Any:
    """Each is for the session `oven`, as the first example of all creates it."""
    return Body(openapi_examples={name: {"summary": name.replace("_", " "), "value": b} for name, b in bodies.items()})


def refusing(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def _usual_refusals(path: str, operation: dict[str, Any]) -> list[int]:
    if path in PROBES:
        return []
    statuses = [401, 403]
    if path.startswith("/v1"):
        statuses += [422, 503]
    if "{id}" in path:
        statuses += [404, 500]
    if "requestBody" in operation:
        statuses += [400, 408, 413]
    return statuses


def _put_in_order(document: dict[str, Any]) -> None:
    """So that the examples run from the top: what deletes comes last, and the session's own deletion last of all."""
    paths = document["paths"]
    paths[_SESSION] = paths.pop(_SESSION)
    # Learning may take an automatic snapshot at any time, and the examples need the saved one to be number 1.
    tags = ["sessions", "snapshots", "samples"]
    for operations in paths.values():
        for method, operation in operations.items():
            if method == "delete":
                operation["tags"] = ["deleting"]
            else:
                tags += operation["tags"]
    document["tags"] = [{"name": name} for name in dict.fromkeys([*tags, "deleting"])]


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    """Adds what every route shares."""
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    schemas |= problem.pop("$defs") | {"Problem": problem}
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            usual = {str(status): reply for status, reply in refusing(*_usual_refusals(path, operation)).items()}
            operation["responses"] = dict(sorted((operation["responses"] | usual).items()))
            if usual:
                # On loopback the service runs without a key unless one is set.
                operation["security"] = [{"key": []}, {}]
    _put_in_order(document)
    return document


def describe(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _complete(generate()))  # type: ignore[method-assign]  # FastAPI's way to extend it.
