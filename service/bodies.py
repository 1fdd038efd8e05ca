"""Reading and parsing what clients send, within the limits."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.service.errors import TooLargeError, TooSlowError, UnavailableError

M = TypeVar("M", bound=BaseModel)

SMALL = 64 * 1024
"""Bytes that are quicker to parse than to hand to a thread, and too few to count against the budget."""
BUDGET = 400 * 2**20
"""Memory for all the larger requests in flight."""
BYTES_PER_ITEM = 100
"""About what a value costs on its way through, however briefly it was written."""
SILENCE = 30
"""Seconds for which a large body may pause, since it holds some of the budget."""
STRUCTURES = 250_000
"""Lists, objects and strings in one body."""
MANY_FAULTS = 10_000
"""Pydantic lists all of a body's faults or none, and holds the GIL meanwhile."""


def _check_size(size: int) -> None:
    if size > limits.BODY:
        raise TooLargeError(f"A body may have at most {limits.BODY} bytes. Send smaller batches.")


def is_small(scope: Scope) -> bool:
    """A chunked body does not say, so it is taken to be large."""
    for name, value in scope["headers"]:
        if name == b"content-length":
            _check_size(int(value))
            return int(value) <= SMALL
        if name == b"transfer-encoding":
            return False
    return True


class Budget:
    def __init__(self) -> None:
        self.free = BUDGET

    @contextmanager
    def claim(self, values: int) -> Iterator["Claim"]:
        claim = Claim(self, values)
        try:
            yield claim
        finally:
            self.free += claim.held


class Claim:
    """Counts a body as it arrives, so that one past a limit is refused before any of it is parsed."""

    def __init__(self, budget: Budget, values: int) -> None:
        self._budget, self._most_values = budget, values
        self._size = self._values = self._structures = self.held = 0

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
        more = self._size + BYTES_PER_ITEM * (self._values + self._structures) - self.held
        if more > self._budget.free:
            raise UnavailableError("Too many large requests are in flight. Send this one again.")
        self._budget.free -= more
        self.held += more


async def read(receive: Receive, claim: Claim | None) -> bytes:
    chunks = []
    while True:
        try:
            message = await (asyncio.wait_for(receive(), SILENCE) if claim else receive())
        except TimeoutError:
            raise TooSlowError(f"The body stopped for {SILENCE} seconds.") from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect("The client left before the body was complete.")
        chunks.append(message["body"])
        if claim:
            claim.add(message["body"])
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
