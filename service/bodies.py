"""Reading what clients send, within the limits."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from livesysid.core import InputError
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
UNPACKED_AT_ONCE = 2**17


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


async def _next(receive: Receive, large: bool) -> Message:
    try:
        message = await (asyncio.wait_for(receive(), budget.SILENCE) if large else receive())
    except TimeoutError:
        raise TooSlowError(f"The body stopped for {budget.SILENCE} seconds.") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect("The client left before the body was complete.")
    return message


async def _read(receive: Receive, claim: Claim, tally: Tally | None) -> bytes:
    chunks = []
    while True:
        message = await _next(receive, tally is not None)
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


async def _arriving(receive: Receive) -> AsyncIterator[bytes]:
    size, more = 0, True
    while more:
        message = await _next(receive, large=True)
        size, more = size + len(message["body"]), message.get("more_body", False)
        _check_size(size)
        yield message["body"]


async def _unpacked(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A little at a time, since a few bytes of gzip can stand for very many."""
    unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        async for chunk in chunks:
            piece = unpacker.decompress(chunk, UNPACKED_AT_ONCE)
            while piece:
                yield piece
                await asyncio.sleep(0)
                piece = b"" if unpacker.eof else unpacker.decompress(unpacker.unconsumed_tail, UNPACKED_AT_ONCE)
            if unpacker.unused_data:
                raise InputError("body", "goes on after the end of its gzip stream")
    except zlib.error as error:
        raise InputError("body", f"is not gzip: {error}") from None
    if not unpacker.eof:
        raise InputError("body", "ends within its gzip stream")


async def receive_lines(scope: Scope, receive: Receive) -> bytes:
    """Line protocol, which may be in gzip. The limits hold for it before and after unpacking."""
    encoding = dict(scope["headers"]).get(b"content-encoding", b"identity").lower()
    if encoding not in (b"identity", b"gzip"):
        raise InputError("Content-Encoding", "must be gzip or identity")
    _is_small(scope)
    pieces, size, fields = [], 0, 0
    async for piece in _unpacked(_arriving(receive)) if encoding == b"gzip" else _arriving(receive):
        pieces.append(piece)
        size, fields = size + len(piece), fields + piece.count(b"=")
        _check_size(size)
        if size > SMALL:
            scope["state"]["claim"].hold(2 * size + BYTES_PER_VALUE * min(fields, limits.VALUES))
    return b"".join(pieces)
