"""Samples over a WebSocket, pipelined, and sent again from the first unacknowledged one after a break."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from typing import Protocol

from pydantic import ValidationError
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from livesysid.client.columns import Arrays, Batch, to_arrays
from livesysid.client.errors import ServiceError, unreachable
from livesysid.client.transport import Transport, encode, refusal
from livesysid.schema import limits
from livesysid.schema.samples import Advised

MESSAGE_VALUES = limits.MESSAGE // 64
"""A value takes at most 40 bytes, and the rest leaves room for the names."""


class Sender(Protocol):
    """What a pipeline needs of a session. It moves `next_offset` on as batches are acknowledged."""

    inputs: list[str]
    outputs: list[str]
    next_offset: int

    def note(self, reply: Advised) -> None: ...


class Pipeline(AbstractContextManager["Pipeline"]):
    def __init__(self, transport: Transport, path: str) -> None:
        self._transport = transport
        self._address = "ws" + transport.url.removeprefix("http") + path
        self._socket: ClientConnection | None = None
        self._open = ExitStack()
        self._unsent: deque[bytes] = deque()
        self._unanswered: deque[bytes] = deque()
        self._answers: deque[Advised] = deque()

    def __exit__(self, *_: object) -> None:
        self._open.close()
        self._socket = None
        self._unsent.extendleft(reversed(self._unanswered))
        self._unanswered.clear()

    def run(self, session: Sender, batches: Iterable[Batch], window: int) -> Iterator[Arrays]:
        offset = session.next_offset
        # For each batch on its way: its number of messages, and the offset that follows it.
        pending: deque[tuple[int, int]] = deque()

        def answered() -> Iterator[Arrays]:
            while pending and len(self._answers) >= pending[0][0]:
                parts, session.next_offset = pending.popleft()
                answers = [self._answers.popleft() for _ in range(parts)]
                for answer in answers:
                    session.note(answer)
                yield to_arrays(dict.fromkeys(session.outputs, ()), *(answer.predicted for answer in answers))

        def finished(ahead: int) -> Iterator[Arrays]:
            """Waits until at most this many batches are on their way."""
            while pending:
                needed = pending[0][0] if len(pending) > ahead else 0
                try:
                    self._transport.retry(partial(self._exchange, needed))
                except ServiceError:
                    # What was acknowledged before a refusal is stored, and the caller must hear of it.
                    yield from answered()
                    raise
                yield from answered()
                if len(pending) <= ahead:
                    return

        for batch in batches:
            try:
                messages = list(batch.messages(session.inputs, session.outputs, offset, MESSAGE_VALUES))
            except ValueError:
                yield from finished(0)
                raise
            self._unsent.extend(encode(message) for message, _ in messages)
            offset += sum(count for _, count in messages)
            pending.append((len(messages), offset))
            yield from finished(window - 1)
        yield from finished(0)

    def _exchange(self, needed: int) -> None:
        """Sends what is waiting, then reads until this many answers are in hand."""
        try:
            if self._socket is None:
                headers = self._transport.authorization
                # The service may answer while this side sends, so the queue of answers has no bound but the window.
                self._socket = self._open.enter_context(
                    connect(
                        self._address,
                        ssl=self._transport.tls,
                        additional_headers=headers,
                        compression=None,
                        max_size=None,
                        max_queue=None,
                    )
                )
            # The reason for a close is among the answers, so a failed send is left for the read to report.
            with suppress(ConnectionClosed):
                while self._unsent:
                    self._unanswered.append(self._unsent.popleft())
                    self._socket.send(self._unanswered[-1], text=True)
            while self._unanswered and self._read(self._socket, wait=len(self._answers) < needed):
                self._unanswered.popleft()
        except (OSError, WebSocketException, ServiceError) as error:
            self.__exit__()
            if isinstance(error, ServiceError):
                raise
            if isinstance(error, InvalidStatus):
                reply = error.response
                retry_after = "".join(reply.headers.get_all("Retry-After")[:1])
                raise refusal(reply.status_code, bytes(reply.body), retry_after) from None
            raise unreachable(self._transport.url, error) from error

    def _read(self, socket: ClientConnection, *, wait: bool) -> bool:
        """Whether an answer came."""
        try:
            content = socket.recv(self._transport.timeout if wait else 0)
        except TimeoutError:
            if wait:
                raise
            return False
        try:
            self._answers.append(Advised.model_validate_json(content, extra="ignore"))
        except ValidationError:
            raise refusal(500, content) from None
        return True
