"""Reading and parsing what clients send, within the limits."""

import asyncio
from typing import Any, TypeVar

import numpy as np
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.schema.forecasts import ForecastRequest, Origin
from livesysid.schema.samples import History, Measurement
from livesysid.schema.sessions import Creation
from livesysid.service import budget
from livesysid.service.budget import BYTES_PER_VALUE, SMALL, Claim
from livesysid.service.errors import TooLargeError, TooSlowError
from livesysid.service.threads import Threads

M = TypeVar("M", bound=BaseModel)

STRUCTURES = 250_000
"""Lists, objects and strings in one body."""
MANY_FAULTS = 10_000
"""Pydantic lists all of a body's faults or none, and holds the GIL meanwhile."""
COUNTED_AT_ONCE = 2**18


def _check_size(size: int) -> None:
    if size > limits.BODY:
        raise TooLargeError(f"A body may have at most {limits.BODY} bytes. Send smaller batches.")


def _is_small(scope: Scope) -> bool:
    """A chunked body does not say, so it is taken to be large."""
    for name, value in scope["headers"]:
        if name == b"content-length":
            _check_size(int(value))
            return int(value) <= SMALL
        if name == b"transfer-encoding":
            return False
    return True


class Tally:
    """Counts a body as it arrives, so that one past a limit is refused before any of it is parsed."""

    def __init__(self, most_values: int = limits.VALUES) -> None:
        self._most_values = most_values
        self._size = self._values = self._structures = 0

    @property
    def cost(self) -> int:
        return self._size + BYTES_PER_VALUE * (self._values + self._structures)

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._values += chunk.count(b",")
        self._structures += chunk.count(b"[") + chunk.count(b"{") + chunk.count(b'"') // 2
        _check_size(self._size)
        # The margin is for the commas between fields and columns.
        if self._values > self._most_values + 1_000:
            raise TooLargeError(f"A body may hold at most {self._most_values} values. Send smaller batches.")
        if self._structures > STRUCTURES:
            raise TooLargeError(f"A body may hold at most {STRUCTURES} lists, objects and strings.")


def cost(body: bytes) -> int:
    """Of a body that came whole. A thread can pass on the GIL between its parts."""
    tally = Tally()
    for start in range(0, len(body), COUNTED_AT_ONCE):
        tally.add(body[start : start + COUNTED_AT_ONCE])
    return tally.cost


async def _read(receive: Receive, claim: Claim, tally: Tally | None) -> bytes:
    chunks = []
    while True:
        try:
            message = await (asyncio.wait_for(receive(), budget.SILENCE) if tally else receive())
        except TimeoutError:
            raise TooSlowError(f"The body stopped for {budget.SILENCE} seconds.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect("The client left before the body was complete.")
        chunks.append(message["body"])
        if tally:
            tally.add(message["body"])
            claim.hold(tally.cost)
        if not message.get("more_body"):
            return b"".join(chunks)


def parse(kind: type[M], body: bytes) -> M:
    """An empty body stands for `{}`."""
    try:
        return kind.model_validate_json(body or b"{}")
    except ValidationError as error:
        if error.error_count() > MANY_FAULTS:
            raise InputError("body", f"has {error.error_count()} faults; send a part of it to see them") from None
        faults = error.errors(include_url=False, include_context=False, include_input=False)
        raise RequestValidationError(faults) from None


def _signals(message: BaseModel | None) -> list[dict[str, Any]]:
    if isinstance(message, History):
        return [message.u, message.y]
    if isinstance(message, Measurement):
        return [message.y]
    futures = [message.u or {}, *(message.candidates or ())] if isinstance(message, ForecastRequest) else []
    return futures + _signals(message.history) if isinstance(message, Origin) else []


def parse_large(kind: type[M], body: bytes) -> M:
    """Its columns become arrays. Lists take four times the memory, and the event loop would have to free them."""
    message = parse(kind, body)
    for columns in _signals(message):
        for name in columns:
            columns[name] = np.array(columns[name], np.float64)
    return message


async def receive(kind: type[M], scope: Scope, receive: Receive, threads: Threads) -> M:
    claim: Claim = scope["state"]["claim"]
    if _is_small(scope):
        return parse(kind, await _read(receive, claim, None))
    tally = Tally(limits.STATE if kind is Creation else limits.VALUES)
    return await threads.run(parse_large, kind, await _read(receive, claim, tally))
