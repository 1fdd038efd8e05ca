"""Reading and parsing what clients send, within the limits."""

import asyncio
from typing import TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from livesysid.schema import limits
from livesysid.service.errors import TooLargeError, TooSlowError

M = TypeVar("M", bound=BaseModel)

SMALL = 64 * 1024
"""Bytes that are quicker to parse than to hand to a thread."""
LARGE = 1024 * 1024
"""Requests beyond this take turns, which caps the memory that they hold."""
LARGE_AT_ONCE = 2
SILENCE = 30
"""Seconds for which a client may pause in mid-body."""
STRUCTURES = 1_000_000
"""Lists, objects and strings in one body."""


def _too_large() -> TooLargeError:
    return TooLargeError(f"A body may have at most {limits.BODY} bytes. Send smaller batches.")


def declared_size(scope: Scope) -> int:
    """A chunked body does not say, and counts as a large one."""
    for name, value in scope["headers"]:
        if name == b"content-length":
            if int(value) > limits.BODY:
                raise _too_large()
            return int(value)
        if name == b"transfer-encoding":
            return limits.BODY
    return 0


async def read(receive: Receive, size: int) -> bytes:
    chunks, total = [], 0
    while True:
        if size > LARGE:
            # It holds a turn that others wait for.
            try:
                message = await asyncio.wait_for(receive(), SILENCE)
            except TimeoutError:
                raise TooSlowError(f"The body stopped for {SILENCE} seconds.") from None
        else:
            message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect("The client left before the body was complete.")
        chunks.append(message["body"])
        if (total := total + len(chunks[-1])) > limits.BODY:
            raise _too_large()
        if not message.get("more_body"):
            return b"".join(chunks)


def _check_counts(body: bytes, values: int) -> None:
    """Parsing costs tens of bytes for each value however short it is, so they are counted first."""
    if body.count(b",") > values + limits.BATCH + 1_000:
        raise TooLargeError(f"A body may hold at most {values} values. Send smaller batches.")
    if body.count(b"[") + body.count(b"{") + body.count(b'"') // 2 > STRUCTURES:
        raise TooLargeError(f"A body may hold at most {STRUCTURES} lists, objects and strings.")


def parse(kind: type[M], body: bytes, values: int = limits.VALUES) -> M:
    """An empty body stands for `{}`."""
    if len(body) > LARGE:
        _check_counts(body, values)
    try:
        return kind.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise RequestValidationError(
            error.errors(include_url=False, include_context=False, include_input=False)
        ) from None
