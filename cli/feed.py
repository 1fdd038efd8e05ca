"""`livesysid feed`: a broker's or a server's tags into sessions, until it is stopped."""

import logging
import os
import signal
import threading
from pathlib import Path

from livesysid.cli.terminal import fail, one_line_errors
from livesysid.client import NotFoundError
from livesysid.client.client import DEFAULT_URL
from livesysid.client.transport import Transport
from livesysid.feeds.config import load
from livesysid.feeds.feed import Feed


def feed(file: Path, url: str | None) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    logging.getLogger("livesysid.feeds").setLevel(logging.INFO)
    # The feed reports each fault itself, once.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    with one_line_errors():
        config, url = load(file), url or os.environ.get("LIVESYSID_URL") or DEFAULT_URL
        transport = Transport(url, os.environ.get("LIVESYSID_API_KEY"), timeout=60, retry_for=0)
        with transport.http:
            try:
                running = Feed(config, transport)
            except ModuleNotFoundError as error:
                raise fail(
                    f"{error.name} is not installed; install livesysid with its extra, as livesysid[feeds]"
                ) from None
            stopping = threading.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                # Setting an event takes a lock, which the interrupted thread may hold.
                signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
            try:
                running.run(stopping)
            except NotFoundError as error:
                raise fail(f"{error} Create it, or give it a sample_time in {file.name}.") from None
