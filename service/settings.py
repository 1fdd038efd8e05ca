"""The service's settings, each also a `LIVESYSID_*` variable."""

from ipaddress import ip_address
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split)]
Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseSettings):
    """`docs/operations.md` describes each."""

    model_config = SettingsConfigDict(env_prefix="LIVESYSID_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    database: SecretStr = SecretStr("sqlite:///livesysid.db")
    database_wait: Annotated[float, Field(ge=0)] = 30
    database_timeout: Annotated[float, Field(ge=0.1, le=3600)] = 10
    api_key: Keys = []
    read_key: Keys = []
    allowed_hosts: Names = []
    allowed_origins: Names = []
    tls_certificate: str | None = None
    tls_key: str | None = None
    memory_mb: Annotated[float, Field(gt=0)] = 1024
    snapshot_every: Annotated[int, Field(ge=1)] = 100_000
    retention: Annotated[int, Field(ge=0)] | None = None
    silence: Annotated[float, Field(ge=0.1, le=1e9)] = 600
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    access_log: bool = False
