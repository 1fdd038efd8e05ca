"""`livesysid serve`."""

import gc
import logging
import logging.config
import socket
import sys
from contextlib import suppress
from typing import Any

import click
import uvicorn
from pydantic import ValidationError

from livesysid.schema import limits
from livesysid.service import logs
from livesysid.service.app import create_app
from livesysid.service.errors import StartError, UnavailableError
from livesysid.service.settings import Settings

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10
"""How long a shutdown waits for requests in flight."""


def _settings(**options: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        faults = (f"LIVESYSID_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise click.ClickException("\n".join(faults)) from None


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}"
        ) from None


def serve(host: str | None, port: int | None, database: str | None) -> None:
    settings = _settings(host=host, port=port, database=database)
    logging.config.dictConfig(logs.configuration(settings.log_level))
    try:
        app = create_app(settings)
    except (StartError, UnavailableError) as error:
        raise click.ClickException(str(error)) from None
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ws_max_size=limits.MESSAGE,
        ws_per_message_deflate=False,
        ssl_certfile=settings.tls_certificate,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise click.ClickException(f"Cannot use the TLS certificate and key: {error}") from None
    # The event loop gives up the GIL at each system call, and a busy thread keeps it for this long each time.
    sys.setswitchinterval(0.0005)
    # What start-up has built lives for good, and need not be searched for garbage again.
    gc.freeze()
    with _listen(settings) as listener, suppress(KeyboardInterrupt):
        name = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
        url = f"{'https' if config.is_ssl else 'http'}://{name}:{listener.getsockname()[1]}"
        log.info("Serving at %s", url, extra={"database": app.state.database_name})
        uvicorn.Server(config).run([listener])
