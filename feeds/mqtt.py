"""Readings from an MQTT broker, and estimates back to it."""

import hashlib
import re
import ssl
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from livesysid.feeds import payloads
from livesysid.feeds.buffer import Arrival, Buffer, Reading, log
from livesysid.feeds.config import PLACEHOLDER, Broker, Config, FeedError, Route
from livesysid.schema.sessions import ID_PATTERN

KEEP = 7 * 86_400
"""Seconds for which the broker is asked to keep messages while the feed is away."""
WINDOW = 65_535
"""The most unacknowledged messages that MQTT allows."""
SESSIONS = 10_000
"""Sessions that wildcards may stand for."""
_NOT_ALLOWED = ("Bad user name or password", "Not authorized", "Unsupported protocol version")


class Mqtt:
    """It keeps a session with the broker, which therefore sends again whatever was not acknowledged."""

    def __init__(self, broker: Broker, config: Config, service: str, buffer: Buffer) -> None:
        self._broker, self._buffer, self._address = broker, buffer, urlsplit(broker.url)
        self._routes = [route for route in config.routes() if route.tag.topic]
        self._sessions: set[str] = set()
        self._stopped = threading.Event()
        self._connection = 0
        """Counts connections. A message's number means nothing on a later one."""
        self._lock = threading.Lock()
        self._backlog = True
        """What arrives now has waited at the broker, for nobody knows how long."""
        self._was_connected = False
        # The same file gets the same name on any machine, and so finds its messages again.
        name = "livesysid" + hashlib.sha256(repr((service, sorted(config.sessions))).encode()).hexdigest()[:14]
        self._modern = broker.protocol == "5"
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            broker.client_id or name,
            clean_session=None if self._modern else False,
            protocol=paho.MQTTv5 if self._modern else paho.MQTTv311,
            manual_ack=True,
        )
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if self._address.scheme == "mqtts":
            context = ssl.create_default_context(cafile=broker.ca_file)
            if broker.certificate:
                context.load_cert_chain(broker.certificate, broker.private_key)
            client.tls_set_context(context)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message

    def run(self) -> None:
        """Until the first connection, whose faults the library would hide. It then reconnects on its own thread."""
        port = self._address.port or (8883 if self._address.scheme == "mqtts" else 1883)
        options: dict[str, Any] = {}
        if self._modern:
            wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            wishes.SessionExpiryInterval, wishes.ReceiveMaximum = KEEP, min(WINDOW, self._buffer.size)
            options = {"clean_start": False, "properties": wishes}
        while not self._stopped.is_set():
            try:
                self._client.connect(self._address.hostname or "", port, keepalive=30, **options)
            except ssl.SSLCertVerificationError as error:
                raise FeedError(f"{self._broker.url} is not trusted: {error.verify_message}; check ca_file") from None
            except OSError as error:
                self._buffer.warn(f"No connection to {self._broker.url}", error)
                self._stopped.wait(1)
            else:
                self._client.loop_start()
                return

    def stop(self) -> None:
        self._stopped.set()
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: bytes) -> None:
        """At most once: an estimate that waited for the broker would only mislead."""
        self._client.publish(topic, payload)

    def _on_connect(self, client: paho.Client, _: Any, flags: paho.ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            if not self._was_connected and str(reason) in _NOT_ALLOWED:
                self._buffer.failure = FeedError(f"{self._broker.url} refuses the connection: {reason}")
            self._buffer.warn(f"No connection to {self._broker.url}", reason)
            return
        self._was_connected, self._backlog = True, flags.session_present
        self._filters = sorted({route.tag.topic or "" for route in self._routes})
        # Its own estimates must not come back as readings.
        how: Any = SubscribeOptions(qos=1, noLocal=True) if self._modern else 1
        if self._filters:
            client.subscribe([(topic, how) for topic in self._filters])

    def _on_subscribe(self, _: paho.Client, __: Any, ___: int, reasons: list[ReasonCode], ____: Any) -> None:
        # The broker sends what it had kept before it answers the subscription.
        self._backlog = False
        if refused := [topic for topic, reason in zip(self._filters, reasons, strict=False) if reason.is_failure]:
            self._buffer.failure = FeedError(f"{self._broker.url} refuses the subscription to {refused[0]}")
        else:
            log.info("Subscribed to %s", self._broker.url)

    def _on_disconnect(self, _: paho.Client, __: Any, ___: paho.DisconnectFlags, reason: ReasonCode, ____: Any) -> None:
        with self._lock:
            self._connection += 1
        if not self._stopped.is_set():
            self._buffer.warn(f"Lost the connection to {self._broker.url}", reason)

    def _acknowledge(self, connection: int, number: int) -> None:
        with self._lock:
            if connection == self._connection:
                self._client.ack(number, 1)

    def _on_message(self, _: paho.Client, __: Any, message: paho.MQTTMessage) -> None:
        acknowledge = partial(self._acknowledge, self._connection, message.mid) if message.qos else None
        arrival = Arrival(list(self._readings(message, time.time())), acknowledge)
        if arrival.readings or acknowledge:
            # After many new connections, repeats can fill even their own room. The broker then has to wait.
            while not self._buffer.put(arrival) and acknowledge and not self._stopped.wait(0.1):
                pass

    def _readings(self, message: paho.MQTTMessage, now: float) -> Iterator[Reading]:
        for route in self._routes:
            if not paho.topic_matches_sub(route.tag.topic or "", message.topic):
                continue
            try:
                if (found := payloads.read(message.payload, route.tag)) is None:
                    raise ValueError(f"it has no field {route.tag.field!r}")
                t, value = found
                # An input still holds its last value, but an old output would be learned at the wrong time.
                if t is None and not route.is_input and (self._backlog or message.retain or message.dup):
                    raise ValueError("it waited at the broker, and has no time of its own")
                yield Reading(
                    route.session, self._session(route, message.topic), route.signal, now if t is None else t, value
                )
            except ValueError as error:
                self._buffer.warn(f"Messages skipped for {route.signal}", f"one on {message.topic}: {error}")

    def _session(self, route: Route, topic: str) -> str:
        levels = [
            level
            for own, level in zip((route.tag.topic or "").split("/"), topic.split("/"), strict=False)
            if own == "+"
        ]
        session = PLACEHOLDER.sub(lambda found: levels[int(found[1]) - 1], route.session)
        if session not in self._sessions:
            if not re.fullmatch(ID_PATTERN, session):
                raise ValueError(f"{session[:80]!r} is not a session id")
            if len(self._sessions) >= SESSIONS:
                raise ValueError(f"the feed has {SESSIONS:,} sessions already")
            self._sessions.add(session)
        return session
