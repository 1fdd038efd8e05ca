"""The connection to a service, and the routes that belong to no one session."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Self

from livesysid.client.errors import ConflictError, UnavailableError
from livesysid.client.session import Session
from livesysid.client.transport import Transport, decode
from livesysid.schema import limits, sessions
from livesysid.schema.health import State
from livesysid.schema.models import Model
from livesysid.schema.problem import Problem, ProblemType
from livesysid.schema.sessions import SessionSummary
from livesysid.schema.snapshot import Snapshot

DEFAULT_URL = "http://127.0.0.1:8000"


def _checked(session_id: str) -> str:
    # The id becomes part of a path.
    if not re.fullmatch(sessions.ID_PATTERN, session_id):
        raise ValueError(
            f"{session_id!r} is not a session id: use up to 64 of A-Z a-z 0-9 . _ -, and begin with a letter or digit"
        )
    return session_id


class Client:
    """`url` and `api_key` default to LIVESYSID_URL and LIVESYSID_API_KEY.

    A request may take `timeout` seconds. While the service is unavailable, it is repeated for `retry_for` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 120, retry_for: float = 60
    ) -> None:
        url = url or os.environ.get("LIVESYSID_URL") or DEFAULT_URL
        self._transport = Transport(url, api_key or os.environ.get("LIVESYSID_API_KEY"), timeout, retry_for)
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        self._transport.http.close()

    def create(
        self,
        session_id: str | None = None,
        *,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        source: str | None = None,
        sample_time: float | None = None,
        lateness: float | None = None,
        lags: Mapping[str, Sequence[int]] | None = None,
        ranges: Mapping[str, Sequence[float]] | None = None,
        seed: int | None = None,
        model: Model | Mapping[str, Any] | str | None = None,
        exist_ok: bool = False,
    ) -> Session:
        """With `exist_ok`, a session that has this id and these signals is opened as it is.

        With a `source`, it first learns that session's stored samples, and takes from it whatever is left out.
        """
        if source is not None:
            known = self.session(source)
            inputs, outputs = known.inputs if inputs is None else inputs, known.outputs if outputs is None else outputs
        if inputs is None or outputs is None or isinstance(inputs, str) or isinstance(outputs, str):
            raise ValueError("inputs and outputs must be lists of names")
        body = {
            "source": source and _checked(source),
            "inputs": list(inputs),
            "outputs": list(outputs),
            "sample_time": sample_time,
            "lateness": lateness,
            "lags": lags and {name: [int(lag) for lag in used] for name, used in lags.items()},
            "ranges": ranges and {name: [float(end) for end in ends] for name, ends in ranges.items()},
            "seed": seed,
            "model": {"kind": model} if isinstance(model, str) else model,
        }
        return self._create(session_id, body, (list(inputs), list(outputs)), exist_ok=exist_ok)

    def create_from_snapshot(self, session_id: str | None, snapshot: Snapshot | Mapping[str, Any]) -> Session:
        document = Snapshot.model_validate(snapshot)
        return self._create(session_id, {"snapshot": document}, (document.spec.inputs, document.spec.outputs))

    def _create(
        self, session_id: str | None, body: dict[str, Any], signals: tuple[list[str], list[str]], exist_ok: bool = False
    ) -> Session:
        # With an id chosen here, a repeated request cannot make a second session.
        body["id"] = session_id = uuid.uuid4().hex if session_id is None else _checked(session_id)
        derived = bool(body.get("source"))
        waiting = {"timeout": self._transport.patient} if derived else {}
        try:
            if content := self._transport.change("POST", "/v1/sessions", body, repeated=409, **waiting):
                return Session(self._transport, decode(sessions.Session, content))
        except ConflictError:
            if not exist_ok:
                raise
        session = self.session(session_id)
        # After a lost reply, a session that holds samples was there before.
        if (session.inputs, session.outputs) == signals and (
            exist_ok or derived or session.info.first_offset == session.next_offset
        ):
            return session
        detail = f"session {session_id!r} exists, with inputs {session.inputs} and outputs {session.outputs}"
        raise ConflictError(Problem(type=ProblemType.ID_TAKEN, title="Conflict", status=409, detail=detail))

    def session(self, session_id: str) -> Session:
        """Opens a session that exists."""
        info = self._transport.call(sessions.Session, "GET", f"/v1/sessions/{_checked(session_id)}")
        return Session(self._transport, info)

    def sessions(
        self,
        prefix: str | None = None,
        *,
        search: str | None = None,
        state: State | None = None,
        order: Literal["id", "health"] = "id",
    ) -> Iterator[SessionSummary]:
        """Every session, or those whose ids begin with `prefix` or hold `search`. `health` puts the worst first."""
        asked = {"limit": limits.SESSION_PAGE, "prefix": prefix, "search": search, "state": state, "order": order}
        params = {name: value for name, value in asked.items() if value}
        while True:
            page = self._transport.call(sessions.SessionPage, "GET", "/v1/sessions", params=params)
            yield from page.sessions
            if page.next is None:
                return
            params["after"] = page.next

    def healthy(self) -> bool:
        """Whether the service answers now."""
        return self._answers("/healthz")

    def ready(self) -> bool:
        """Whether it also reaches its database."""
        return self._answers("/readyz")

    def _answers(self, path: str) -> bool:
        try:
            self._transport.once("GET", path)
        except UnavailableError:
            return False
        return True

    def metrics(self) -> str:
        """In Prometheus' text format."""
        return self._transport.retry(lambda: self._transport.once("GET", "/metrics")).decode()
