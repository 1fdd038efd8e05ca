"""The feed's TOML file."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, model_validator

from livesysid.schema.base import Message, Name, Positive
from livesysid.schema.readings import Lateness
from livesysid.schema.sessions import ID_PATTERN

PLACEHOLDER = re.compile(r"\{([1-9])\}")
"""In a session's id, what the topic has in place of its first, second or later `+`."""
_FILTER = re.compile(r"(?:(?:\+|[^/+#\0]*)/)*(?:\+|#|[^/+#\0]*)")


class FeedError(ValueError):
    """Waiting will not mend it, so the feed stops. What the service has not acknowledged stays with the broker."""


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    found: Path = (info.context or Path()) / path.expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


File = Annotated[Path, AfterValidator(_beside_the_file)]


class Connection(Message):
    url: str
    username: str | None = None
    password_env: str | None = None
    """The environment variable that holds the password."""
    certificate: File | None = None
    private_key: File | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_secrets(cls, given: Any) -> Any:
        if isinstance(given, dict) and ("password" in given or "@" in str(given.get("url"))):
            raise ValueError("a password does not belong in the file; give username, and password_env")
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.password_env and not (self.username and self.password_env in os.environ):
            raise ValueError("password_env needs a username, and must name an environment variable that is set")
        if bool(self.certificate) != bool(self.private_key):
            raise ValueError("certificate and private_key go together")
        return self

    @property
    def password(self) -> str | None:
        return os.environ[self.password_env] if self.password_env else None

    def check_url(self, *schemes: str) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(f"url must look like {' or '.join(f'{scheme}://HOST:PORT' for scheme in schemes)}")


class Broker(Connection):
    ca_file: File | None = None
    client_id: Name | None = None
    protocol: Literal["5", "3.1.1"] = "5"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.check_url("mqtts", "mqtt")
        if (self.ca_file or self.certificate) and urlsplit(self.url).scheme != "mqtts":
            raise ValueError("certificates need a url that begins with mqtts://")
        return self


class OpcServer(Connection):
    security: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "none"] = "Basic256Sha256"
    server_certificate: File | None = None
    interval: Positive = 1
    """Seconds between the server's looks at each node."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.check_url("opc.tcp")
        if self.security != "none" and not (self.certificate and self.server_certificate):
            raise ValueError('give certificate, private_key and server_certificate, or else security = "none"')
        if self.security == "none" and (self.certificate or self.server_certificate):
            raise ValueError('certificates have no effect with security = "none"')
        return self


class Tag(Message):
    """Where one signal's readings come from."""

    node: str | None = None
    topic: Annotated[str, Field(min_length=1)] | None = None
    field: str | None = None
    time: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    time_zone: ZoneInfo | None = None
    quality: str | None = None
    good: tuple[str | bool | int, ...] = ("good", True, 192)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.node is None) == (self.topic is None):
            raise ValueError("give either a topic or a node")
        if self.node and (others := self.model_fields_set - {"node"}):
            raise ValueError(f"{min(others)} is only for a topic")
        if self.topic and not _FILTER.fullmatch(self.topic):
            raise ValueError("in a topic, + stands for one whole level, and # for all the last ones")
        if (self.time or self.quality) and not self.field:
            raise ValueError("a message with a time or a quality is JSON, so name the value's field too")
        return self


Tags = dict[Name, Annotated[Tag, BeforeValidator(lambda tag: {"topic": tag} if isinstance(tag, str) else tag)]]


class Plant(Message):
    inputs: Tags = Field(default_factory=dict)
    outputs: Tags = Field(default_factory=dict)
    sample_time: Positive | None = None
    """With it, the session is created if need be."""
    lateness: Lateness | None = None
    publish: Annotated[str, Field(pattern=r"^[^+#\x00]+$")] | None = None


class Route(NamedTuple):
    session: str
    """As the file has it, with any placeholders."""
    signal: str
    is_input: bool
    tag: Tag


class Config(Message):
    mqtt: Broker | None = None
    opcua: OpcServer | None = None
    hold: Annotated[int, Field(ge=1)] = 200_000
    """How many messages and changes are kept while the service is away."""
    sessions: Annotated[dict[str, Plant], Field(min_length=1)]

    def routes(self) -> Iterator[Route]:
        for session, plant in self.sessions.items():
            yield from (Route(session, signal, True, tag) for signal, tag in plant.inputs.items())
            yield from (Route(session, signal, False, tag) for signal, tag in plant.outputs.items())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for session, plant in self.sessions.items():
            if not re.fullmatch(ID_PATTERN, PLACEHOLDER.sub("x", session)):
                raise ValueError(f"{session!r} is not a session id: use up to 64 of A-Z a-z 0-9 . _ -")
            if not (plant.inputs or plant.outputs) or plant.inputs.keys() & plant.outputs.keys():
                raise ValueError(f"sessions.{session}: give inputs or outputs, each signal once")
            if plant.publish and not self.mqtt:
                raise ValueError(f"sessions.{session}.publish needs an [mqtt] table")
        for session, signal, _, tag in self.routes():
            if not (self.mqtt if tag.topic else self.opcua):
                raise ValueError(f"sessions.{session}: {signal} needs an [{'mqtt' if tag.topic else 'opcua'}] table")
            if max(map(int, PLACEHOLDER.findall(session)), default=0) > (tag.topic or "").count("+"):
                raise ValueError(f"sessions.{session}: the topic of {signal} needs a + for each placeholder")
        return self


def load(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FeedError(f"{path.name} is not TOML: {error}") from None
    except ValidationError as error:
        # The value itself is left out, since it could be a password in the wrong place.
        fault = error.errors()[0]
        where, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        raise FeedError(": ".join(filter(None, [path.name, where, message]))) from None
