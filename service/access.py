"""Who may ask: the `Host`, the `Origin` and the API key."""

import hashlib
import re
import secrets
import sys
from functools import lru_cache

from starlette.types import Scope

from livesysid.service.errors import ForbiddenError, UnauthorisedError
from livesysid.service.settings import Settings, is_loopback
from livesysid.service.store import keys
from livesysid.service.store.database import Database

PROBES = {"/healthz", "/readyz"}
"""Orchestrators call these by whatever address they have."""
_STATIC = re.compile(r"/|/docs|/openapi\.json|/static/.*")
_QUESTIONS = re.compile(r"/v1/sessions/[^/]+/(predict|linearize|advice|tuning|pairing|check)")


def _digest(key: bytes) -> bytes:
    """Keys are compared by their hashes, so the time that a comparison takes gives nothing away."""
    return hashlib.sha256(key).digest()


class Access:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._writers = {_digest(key.get_secret_value().encode()) for key in settings.api_key}
        self._readers = {_digest(key.get_secret_value().encode()) for key in settings.read_key}
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = {origin.lower().rstrip("/").encode() for origin in settings.allowed_origins}
        # On a network the service cannot know its own names, and there a key always guards it.
        self._any_host = "*" in self._hosts or not (self._hosts or is_loopback(settings.host))
        self._knows = lru_cache(maxsize=64)(self._is_own)
        if not self._writers and (self._readers or not is_loopback(settings.host)):
            self._writers = {self._generated(database)}

    @staticmethod
    def _generated(database: Database) -> bytes:
        key = "lsi_" + secrets.token_urlsafe(32)
        digest = database.writing_at_start(keys.settle, _digest(key.encode()))
        if digest == _digest(key.encode()):
            notice = "No API key is set, so here is a new one. It is shown only this once:"
            print(f"{notice}\n\n    LIVESYSID_API_KEY={key}\n", file=sys.stdout, flush=True)
        return digest

    def _is_own(self, host: bytes) -> bool:
        name = re.sub(r":\d*$", "", host.decode("latin-1").lower()).strip("[]")
        return self._any_host or name in self._hosts or is_loopback(name)

    def check(self, scope: Scope) -> None:
        path, headers = scope["path"], dict(scope["headers"])
        if path in PROBES:
            return
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if not self._knows(host):
            raise ForbiddenError("The service does not answer to this Host. Add it to LIVESYSID_ALLOWED_HOSTS.")
        if origin and origin.lower().partition(b"://")[2] != host.lower() and origin.lower() not in self._origins:
            raise ForbiddenError(
                "Pages from this Origin may not call the service. Add it to LIVESYSID_ALLOWED_ORIGINS."
            )
        if not self._writers or _STATIC.fullmatch(path):
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        digest = _digest(key.strip()) if scheme.lower() in (b"bearer", b"token") else None
        if digest in self._writers:
            return
        if digest not in self._readers:
            raise UnauthorisedError("Send a valid API key, as `Authorization: Bearer KEY`.")
        scope["state"]["read_only"] = True
        method = scope.get("method")
        if not (method in ("GET", "HEAD") or (method == "POST" and _QUESTIONS.fullmatch(path))):
            raise ForbiddenError("This key is read-only.")
