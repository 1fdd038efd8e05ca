"""Runs the sources and the courier until it is told to stop."""

import threading
from collections.abc import Callable
from typing import Protocol

from livesysid.client.errors import ServiceError
from livesysid.client.transport import Transport
from livesysid.feeds.buffer import Buffer, log
from livesysid.feeds.config import Config
from livesysid.feeds.courier import Courier, Publish, is_passing

BATCH = 5_000
"""Messages and changes in one round of requests."""
GATHER = 0.05
"""Seconds between rounds, in which readings gather, unless there is a backlog."""


class Source(Protocol):
    def run(self) -> None: ...

    def stop(self) -> None: ...


class Feed:
    def __init__(self, config: Config, transport: Transport) -> None:
        self._buffer = Buffer(config.hold)
        self._sources: list[Source] = []
        publish: Publish | None = None
        # Each library takes a while to load, and only those in use need to be installed.
        if config.mqtt:
            from livesysid.feeds.mqtt import Mqtt

            self._sources.append(broker := Mqtt(config.mqtt, config, transport.url, self._buffer))
            publish = broker.publish
        if config.opcua:
            from livesysid.feeds.opcua import OpcUa

            self._sources.append(OpcUa(config.opcua, config, self._buffer))
        self._courier = Courier(transport, config, self._buffer, publish)
        self._failures = 0
        self._wait = 0.0

    def run(self, stopping: threading.Event) -> None:
        threads = [threading.Thread(target=self._watch, args=[source], daemon=True) for source in self._sources]
        # A slip in the file shows before any source is touched. If the service is away, readings are held meanwhile.
        self._attempt(self._courier.prepare)
        for thread in threads:
            thread.start()
        try:
            while not stopping.wait(self._wait):
                if self._buffer.failure:
                    raise self._buffer.failure
                self._round(0.2)
            for _ in range(len(self._buffer) // BATCH + 1):
                if not self._round(0):
                    log.warning("Stopping with %s messages and changes not sent", f"{len(self._buffer):,}")
                    break
        finally:
            for source in self._sources:
                source.stop()
            for thread in threads:
                thread.join(5)

    def _watch(self, source: Source) -> None:
        try:
            source.run()
        except Exception as error:
            self._buffer.failure = error

    def _round(self, wait: float) -> bool:
        """False if the service did not take what was sent."""
        if not (arrivals := self._buffer.oldest(BATCH, wait)):
            return True
        if done := self._attempt(lambda: self._courier.deliver(r for each in arrivals for r in each.readings)):
            self._buffer.release(len(arrivals))
            self._wait = 0 if len(arrivals) == BATCH else GATHER
        return done

    def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except ServiceError as error:
            if not is_passing(error):
                raise
            self._failures += 1
            self._wait = max(getattr(error, "retry_after", 0), min(5, 0.2 * self._failures))
            self._buffer.warn("The service is away", error)
            return False
        if self._failures:
            log.info("The service is back")
        self._failures = 0
        return True
