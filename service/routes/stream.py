"""Samples over a WebSocket. Messages that arrive during one commit are learned and committed as one batch."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain, groupby, pairwise

from fastapi import WebSocket
from starlette.routing import WebSocketRoute
from starlette.types import Message
from starlette.websockets import WebSocketDisconnect

from livesysid.schema.samples import Acknowledgement, Batch
from livesysid.service import bodies, budget, parsing, problems, replies
from livesysid.service.budget import SMALL, Claim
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
        self._threads = self._registry.backend.json_work
        self._claim = Claim(socket.scope["state"]["budget"])
        self._unread = Claim(socket.scope["state"]["budget"])
        """For a large reply, which the server takes whole, and holds until the client has read it."""
        self._unread_until: asyncio.TimerHandle | None = None
        self._backlog: list[bytes] = []
        self._backlog_bytes = 0
        self._ended = False
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()

    def _note(self, message: Message) -> bool:
        if message["type"] != "websocket.receive":
            return False
        self._backlog.append(body := message.get("bytes") or message.get("text", "").encode())
        self._backlog_bytes += len(body)
        self._arrived.set()
        return True

    async def _listen(self) -> None:
        try:
            while self._note(await self._socket.receive()):
                if len(self._backlog) >= BACKLOG_MESSAGES or self._backlog_bytes >= BACKLOG_BYTES:
                    self._taken.clear()
                    await self._taken.wait()
        finally:
            self._ended = True
            self._arrived.set()

    async def _take(self) -> list[bytes]:
        """All that is waiting, or nothing once the client has left."""
        if not (self._backlog or self._ended):
            self._taken.set()
            self._arrived.clear()
            await self._arrived.wait()
        taken, self._backlog, self._backlog_bytes = self._backlog, [], 0
        # After a large message, the socket is read again only once that has been answered.
        if not taken or len(taken[-1]) < BACKLOG_BYTES:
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
            await self._send(appended.acknowledge(first, stop), (stop - first) * len(appended.outputs))

    async def _send(self, reply: Acknowledgement, values: int) -> None:
        if few := values <= replies.FEW_VALUES:
            text = replies.short_acknowledgement(reply).decode()
        else:
            text = await self._threads.run(lambda: b"".join(replies.pieces(reply)).decode())
        await self._socket.send({"type": "websocket.send", "text": text})
        # The server takes a reply only once the one before it has left.
        self._forget_unread()
        if not few:
            share = min(len(text), self._claim.held)
            self._claim.shrink(self._claim.held - share)
            self._unread.hold(share)
            self._unread_until = asyncio.get_running_loop().call_later(budget.SILENCE, self._forget_unread)

    def _forget_unread(self) -> None:
        if self._unread_until:
            self._unread_until.cancel()
            self._unread_until = None
            self._unread.release()

    async def _answer_small(self, messages: list[bytes]) -> None:
        batches = []
        try:
            for body in messages:
                batches.append(parsing.parse(Batch, body))
        finally:
            # What came before a bad message is acknowledged before its problem is sent.
            for run in _runs(batches):
                await self._append(run)

    async def _answer_large(self, body: bytes) -> None:
        self._claim.release()
        await self._claim.wait_to_hold(await self._threads.run(bodies.cost, body), len(body))
        batch = await self._threads.run(parsing.parse_large, Batch, body)
        await self._append([(batch, _rows(batch))])

    async def _answer(self, messages: list[bytes]) -> None:
        try:
            for small, group in groupby(messages, lambda body: len(body) <= SMALL):
                if small:
                    together = list(group)
                    if (size := sum(map(len, together))) > SMALL:
                        self._claim.release()
                        await self._claim.wait_to_hold(sum(map(bodies.cost, together)), size)
                    await self._answer_small(together)
                else:
                    for body in group:
                        await self._answer_large(body)
        finally:
            messages.clear()
            self._claim.release()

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
            self._forget_unread()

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
