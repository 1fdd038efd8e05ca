"""Reading what clients send, within the limits."""

import asyncio
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from livesysid.schema import limits
from livesysid.schema.sessions import Creation
from livesysid.service import budget
from livesysid.service.budget import BYTES_PER_VALUE, SMALL, Claim
from livesysid.service.errors import TooLargeError, TooSlowError
from livesysid.service.parsing import parse, parse_large
from livesysid.service.threads import Threads, give_way

M = TypeVar("M", bound=BaseModel)

STRUCTURES = 250_000
"""Lists, objects and strings in one body."""
COUNTED_AT_ONCE = 2**15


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
    """Of a body that came whole. For a thread, unless it is small."""
    tally = Tally()
    for start in range(0, len(body), COUNTED_AT_ONCE):
        tally.add(body[start : start + COUNTED_AT_ONCE])
        if len(body) > SMALL:
            give_way()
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


async def receive(kind: type[M], scope: Scope, receive: Receive, threads: Threads) -> M:
    claim: Claim = scope["state"]["claim"]
    if _is_small(scope):
        return parse(kind, await _read(receive, claim, None))
    tally = Tally(limits.STATE if kind is Creation else limits.VALUES)
    return await threads.run(parse_large, kind, await _read(receive, claim, tally))
