"""Requests, and when it is safe to repeat them."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import tenacity
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from livesysid.client.errors import ServiceError, UnavailableError, from_problem, unreachable
from livesysid.schema.problem import Problem

Reply = TypeVar("Reply", bound=BaseModel)
Result = TypeVar("Result")


def encode(body: dict[str, Any]) -> bytes:
    """JSON, with null for NaN, and without the fields that are None."""
    return to_json({name: value for name, value in body.items() if value is not None}, inf_nan_mode="null")


def decode(kind: type[Reply], content: str | bytes) -> Reply:
    try:
        # A newer service may say more than this client knows.
        return kind.model_validate_json(content, extra="ignore")
    except ValidationError as error:
        detail = f"the reply is not a livesysid {kind.__name__}; check the address"
        raise ServiceError(Problem(title="Unexpected reply", status=500, detail=detail)) from error


def _seconds(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    with suppress(ValueError):
        return (
            int(retry_after) if retry_after.isdigit() else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    return 0


def refusal(status: int, content: str | bytes, retry_after: str = "") -> ServiceError:
    try:
        problem = Problem.model_validate_json(content, extra="ignore")
    except ValidationError:
        # A proxy answers in its own format.
        title = httpx.codes.get_reason_phrase(status)
        detail = f"the address answered {status} {title}, and not as livesysid does"
        problem = Problem(title=title, status=status, detail=detail)
    if isinstance(error := from_problem(problem), UnavailableError):
        error.retry_after = max(0, _seconds(retry_after))
    return error


def _never_arrived(error: UnavailableError) -> bool:
    return isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout)


def _is_distrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _trust() -> ssl.SSLContext:
    """SSL_CERT_FILE or SSL_CERT_DIR alone, or else the public authorities and the system's own."""
    context = httpx.create_ssl_context()
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context.load_default_certs()
    return context


class Transport:
    def __init__(self, url: str, api_key: str | None, timeout: float, retry_for: float) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise ValueError(f"the service's address is not a URL: {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("the service's address must look like http://HOST:PORT")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("the API key must be printable ASCII")
        self.url = str(address.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self.authorization = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self.timeout = timeout
        self.patient = httpx.Timeout(timeout, read=None)
        """For a request that learns all stored samples before it is answered."""
        self.retry_for = retry_for
        # Loading the certificates takes a tenth of a second, and plain HTTP has no use for them.
        self.tls = _trust() if address.scheme == "https" else None
        """For requests and WebSockets alike."""
        self.http = httpx.Client(
            base_url=self.url,
            verify=self.tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            headers=self.authorization | {"Content-Type": "application/json"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
        )

    def retry(self, attempt: Callable[[], Result], note: Callable[[UnavailableError], None] | None = None) -> Result:
        """Repeats the attempt while the service is unavailable, until `retry_for` after its first failure."""
        backoff = tenacity.wait_random_exponential(multiplier=0.05, max=2)
        first_failure, asked = None, 0.0

        def passing(error: BaseException) -> bool:
            nonlocal first_failure, asked
            # No wait will make a certificate good.
            if not isinstance(error, UnavailableError) or _is_distrusted(error):
                return False
            if note:
                note(error)
            first_failure, asked = first_failure or time.monotonic(), error.retry_after
            return time.monotonic() + asked - first_failure < self.retry_for

        # The backoff comes on top, so that clients who were all told the same do not come back at once.
        retrying = tenacity.Retrying(retry=tenacity.retry_if_exception(passing), wait=lambda s: asked + backoff(s))
        return retrying(attempt)

    @contextmanager
    def open(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """One attempt, whose reply is still to be read."""
        try:
            with self.http.stream(method, path, **request) as response:
                if not response.is_success:
                    raise refusal(response.status_code, response.read(), response.headers.get("Retry-After", ""))
                yield response
        except httpx.TransportError as error:
            raise unreachable(self.url, error) from error

    def once(self, method: str, path: str, body: dict[str, Any] | None = None, **request: Any) -> bytes:
        with self.open(method, path, content=None if body is None else encode(body), **request) as response:
            return response.read()

    def call(
        self, kind: type[Reply], method: str, path: str, body: dict[str, Any] | None = None, **request: Any
    ) -> Reply:
        """For a request that does the same however often it arrives."""
        return decode(kind, self.retry(lambda: self.once(method, path, body, **request)))

    def change(
        self, method: str, path: str, body: dict[str, Any] | None, *, repeated: int, **request: Any
    ) -> bytes | None:
        """For a request that is refused with the status `repeated` the second time that it arrives.

        None means that an earlier attempt, whose reply was lost, seems to have done the work.
        """
        doubts = []

        def note(error: UnavailableError) -> None:
            doubts.append(not _never_arrived(error))

        try:
            return self.retry(lambda: self.once(method, path, body, **request), note)
        except ServiceError as error:
            if error.status == repeated and any(doubts):
                return None
            raise
