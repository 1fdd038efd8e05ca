"""Samples over a WebSocket. Messages that arrive during one commit are learned and committed as one batch."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain, pairwise

from fastapi import WebSocket
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from livesysid.schema.samples import Batch
from livesysid.service import bodies, problems
from livesysid.service.errors import UnavailableError
from livesysid.service.live import appending
from livesysid.service.live.registry import Registry
from livesysid.service.live.state import State

log = logging.getLogger(__name__)

BACKLOG_MESSAGES = 256
BACKLOG_BYTES = 256 * 1024
"""With this much waiting, the socket is left unread, and TCP holds the sender back."""


def _rows(batch: Batch) -> int:
    """0 for a batch whose columns differ in length."""
    lengths = {len(column) for column in chain(batch.u.values(), batch.y.values())}
    if batch.t is not None:
        lengths.add(len(batch.t))
    return lengths.pop() if len(lengths) == 1 else 0


def _continues(last: Batch, rows: int, batch: Batch) -> bool:
    return (
        not batch.restart
        and batch.offset == (None if last.offset is None else last.offset + rows)
        and (batch.t is None) == (last.t is None)
        and batch.u.keys() == last.u.keys()
        and batch.y.keys() == last.y.keys()
    )


def _runs(batches: list[Batch]) -> Iterator[list[tuple[Batch, int]]]:
    """Groups the batches, each with its length, that mean the same when they are joined."""
    run: list[tuple[Batch, int]] = []
    for batch in batches:
        rows = _rows(batch)
        if run and not (rows and run[-1][1] and _continues(*run[-1], batch)):
            yield run
            run = []
        run.append((batch, rows))
    if run:
        yield run


def _joined(batches: list[Batch]) -> Batch:
    first = batches[0]
    return first.model_copy(
        update={
            "u": {name: [value for batch in batches for value in batch.u[name]] for name in first.u},
            "y": {name: [value for batch in batches for value in batch.y[name]] for name in first.y},
            "t": first.t and [time for batch in batches for time in batch.t or ()],
        }
    )


class _Stream:
    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._registry: Registry = socket.scope["state"]["registry"]
        self._id: str = socket.path_params["id"]
        self._key: int | None = None
        self._backlog: list[bytes] = []
        self._backlog_bytes = 0
        self._ended = False
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    async def _listen(self) -> None:
        try:
            while (message := await self._socket.receive())["type"] == "websocket.receive":
                body = message.get("bytes") or message.get("text", "").encode()
                self._backlog.append(body)
                self._backlog_bytes += len(body)
                self._arrived.set()
                if len(self._backlog) >= BACKLOG_MESSAGES or self._backlog_bytes >= BACKLOG_BYTES:
                    self._taken.clear()
                    await self._taken.wait()
        finally:
            self._ended = True
            self._arrived.set()

    async def _take(self) -> list[bytes]:
        """All that is waiting, or nothing once the client has left."""
        if not (self._backlog or self._ended):
            self._arrived.clear()
            await self._arrived.wait()
        taken, self._backlog, self._backlog_bytes = self._backlog, [], 0
        self._taken.set()
        return taken

    async def _append(self, run: list[tuple[Batch, int]]) -> None:
        try:
            with self._registry.use(self._id) as session:
                appended = await appending.append(
                    session, _joined([b for b, _ in run]) if run[1:] else run[0][0], self._key
                )
        except problems.EXPECTED as error:
            if len(run) == 1 or isinstance(error, UnavailableError):
                raise
            # The messages before the one at fault still count, and the problem must name that one's own row.
            for one in run:
                await self._append([one])
            return
        for first, stop in pairwise(accumulate((rows for _, rows in run), initial=0)):
            text = appended.acknowledge(first, stop).model_dump_json()
            await self._socket.send({"type": "websocket.send", "text": text})

    async def _answer(self, messages: list[bytes]) -> None:
        batches, work = [], self._registry.backend.work
        try:
            for body in messages:
                small = len(body) <= bodies.SMALL
                batches.append(bodies.parse(Batch, body) if small else await work.run(bodies.parse, Batch, body))
        finally:
            # What came before a bad message is acknowledged before its problem is sent.
            for run in _runs(batches):
                await self._append(run)

    async def serve(self) -> None:
        async def key(state: State) -> int:
            return state.head.session

        await self._socket.accept()
        listening = asyncio.create_task(self._listen())
        try:
            with self._registry.use(self._id) as session:
                self._key = await session.run(key)
            while messages := await self._take():
                await self._answer(messages)
        except WebSocketDisconnect:
            pass
        except Exception as error:
            if not self._ended:
                await self._close(error)
        finally:
            listening.cancel()

    async def _close(self, error: Exception) -> None:
        if not isinstance(error, problems.EXPECTED):
            log.error("A stream failed", exc_info=error, extra={"session": self._id})
        problem = problems.describe(error)
        with suppress(WebSocketDisconnect):
            await self._socket.send_text(problem.model_dump_json(exclude_none=True))
            await self._socket.close({500: 1011, 503: 1013}.get(problem.status, 1008), problem.title)


async def stream(socket: WebSocket) -> None:
    with socket.scope["state"]["registry"].backend.metrics.streams.track_inprogress():
        await _Stream(socket).serve()


route = WebSocketRoute("/v1/sessions/{id}/stream", stream)
