"""Writing replies that may be large: in pieces, so that the GIL is never held for long, and within the budget."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
from fastapi import Response
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from livesysid.schema.forecasts import Path
from livesysid.schema.readings import Receipt
from livesysid.schema.samples import Acknowledgement
from livesysid.service import budget
from livesysid.service.budget import BYTES_PER_VALUE, Claim
from livesysid.service.threads import Threads, give_way

log = logging.getLogger(__name__)

JSON = "application/json"
FEW_VALUES = 3_000
"""As many are quicker to write than to hand to a thread."""
STEP = 1_000
"""Values of a larger reply that are written at a time."""
REST_BYTES = 8 * 1024
PIECE_BYTES = 256 * 1024


def _json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=np.ndarray.tolist)


def _object(fields: dict[str, Any]) -> Iterator[bytes]:
    yield b"{"
    for n, (name, value) in enumerate(fields.items()):
        yield b"%s%s:" % (b"," if n else b"", _json(name))
        yield from _parts(value)
    yield b"}"


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict | Path):
        yield from _object(dict(value))
    elif isinstance(value, list | np.ndarray) and len(value):
        nested = isinstance(value[0], list | BaseModel)
        for start in range(0, len(value), 1 if nested else STEP):
            yield b"," if start else b"["
            yield from _parts(value[start]) if nested else [_json(value[start : start + STEP])[1:-1]]
        yield b"]"
    else:
        yield _json(value)


def pieces(message: BaseModel) -> deque[bytes]:
    """The message as JSON, for a thread to write. Where its schema has a list of numbers, it may hold an array."""
    done, piece, rested = deque[bytes](), bytearray(), 0
    for part in _object(dict(message)):
        piece += part
        if len(piece) - rested > REST_BYTES:
            give_way()
            rested = len(piece)
        if len(piece) >= PIECE_BYTES:
            done.append(bytes(piece))
            piece.clear()
            rested = 0
    done.append(bytes(piece))
    return done


def count(*tables: Mapping[str, Sized]) -> int:
    return sum(len(column) for columns in tables for column in columns.values())


def short_acknowledgement(message: Acknowledgement | Receipt) -> bytes:
    return _json(vars(message))


class _LargeReply(Response):
    media_type = JSON

    def __init__(self, content: deque[bytes], claim: Claim) -> None:
        self._content, self._claim, self.size = content, claim, sum(map(len, content))
        super().__init__(headers={"content-length": str(self.size)})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        while self._content:
            self._claim.shrink(self.size)
            piece = self._content.popleft()
            try:
                async with asyncio.timeout(budget.SILENCE):
                    await send({"type": "http.response.body", "body": piece, "more_body": bool(self._content)})
            except TimeoutError:
                log.warning("A client stopped reading its reply", extra={"path": scope["path"]})
                return
            self.size -= len(piece)
            # A client that keeps up never makes `send` wait, and other requests need their turn.
            await asyncio.sleep(0)


class Replier:
    """For one request."""

    def __init__(self, claim: Claim, threads: Threads) -> None:
        self._claim, self._threads = claim, threads
        self._request = claim.held

    def expect(self, values: int) -> None:
        """Takes the reply's share before the work is done, or refuses the request."""
        if values > FEW_VALUES:
            self._claim.hold(max(self._claim.held, self._request + values * BYTES_PER_VALUE))

    async def write(self, message: BaseModel, values: int) -> Response:
        """For a request that has changed nothing, since it may still be refused."""
        if values <= FEW_VALUES:
            return Response(b"".join(_object(dict(message))), media_type=JSON)
        self.expect(values)
        return _LargeReply(await self._threads.run(pieces, message), self._claim)

    async def acknowledge(self, message: Acknowledgement | Receipt, values: int) -> Response:
        """It is never refused. It has no more values than its request had, whose share it takes over."""
        if values <= FEW_VALUES:
            return Response(short_acknowledgement(message), media_type=JSON)
        return _LargeReply(await self._threads.run(pieces, message), self._claim)
