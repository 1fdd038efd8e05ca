"""Readings from an OPC UA server's subscriptions. Nothing here writes to it."""

import asyncio
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.common.subscription import DataChangeNotif
from asyncua.crypto import security_policies, uacrypto
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors import UaError
from cryptography import x509

from livesysid.feeds.buffer import Arrival, Buffer, Reading, log
from livesysid.feeds.config import Config, FeedError, OpcServer, Route
from livesysid.feeds.payloads import as_value

QUEUE = 1_000
"""Changes of one node that the server is asked to keep between two messages."""
_NOT_ALLOWED = (StatusCodes.BadUserAccessDenied, StatusCodes.BadIdentityTokenRejected)


class OpcUa:
    def __init__(self, server: OpcServer, config: Config, buffer: Buffer) -> None:
        self._server, self._buffer = server, buffer
        self._routes: dict[ua.NodeId, list[Route]] = defaultdict(list)
        for route in config.routes():
            if route.tag.node:
                try:
                    self._routes[ua.NodeId.from_string(route.tag.node)].append(route)
                except UaError:
                    raise FeedError(
                        f"{route.signal}: {route.tag.node!r} is not a node id, such as ns=2;s=Temp"
                    ) from None
        self._latest: dict[ua.NodeId, float] = {}
        self._stopped = threading.Event()
        self._was_connected = self._missed = False

    def run(self) -> None:
        asyncio.run(self._keep_connected())

    def stop(self) -> None:
        self._stopped.set()

    async def _keep_connected(self) -> None:
        pause = 0.0
        while self._routes and not await asyncio.to_thread(self._stopped.wait, pause):
            client = await self._client()
            try:
                await client.connect()
                await self._listen(client)
                pause = 1
            except (OSError, UaError) as error:
                if not self._was_connected and getattr(error, "code", None) in _NOT_ALLOWED:
                    raise FeedError(f"{self._server.url} refuses the connection: {error}") from None
                hint = "" if self._server.security == "none" else "; each side must trust the other's certificate"
                self._buffer.warn(f"No connection to {self._server.url}", f"{str(error) or 'no answer'}{hint}")
                pause = min(10, pause + 1)
            finally:
                with suppress(OSError, UaError):
                    await client.disconnect()

    async def _client(self) -> Client:
        server, client = self._server, Client(self._server.url, timeout=10)
        # A server has few sessions, and should soon free that of a feed that was killed.
        client.name, client.description, client.session_timeout = "livesysid", "livesysid", 60_000
        if server.username:
            client.set_user(server.username)
            client.set_password(server.password or "")
        if server.certificate and server.private_key:
            policy = getattr(security_policies, f"SecurityPolicy{server.security}")
            try:
                await client.set_security(
                    policy, server.certificate, server.private_key, None, str(server.server_certificate)
                )
                # The server compares the client's name with the one in its certificate.
                extensions = (await uacrypto.load_certificate(server.certificate)).extensions
                names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
                client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
            except (ValueError, TypeError, IndexError, x509.ExtensionNotFound) as error:
                raise FeedError(
                    f"opcua: the certificates and the key must be .pem or .der files, the key without a password, and "
                    f"the certificate with a URI among its alternative names ({error})"
                ) from None
        return client

    async def _listen(self, client: Client) -> None:
        """Returns to be called again, since a new subscription begins with every node's present value."""
        lost = asyncio.Event()

        async def note_loss(error: Exception) -> None:
            self._buffer.warn(f"Lost the connection to {self._server.url}", str(error) or "no answer")
            lost.set()

        client.connection_lost_callback, self._missed = note_loss, False
        interval, nodes = 1_000 * self._server.interval, list(map(client.get_node, self._routes))
        subscription = await client.create_subscription(interval, self)
        results = await subscription.subscribe_data_change(
            nodes, queuesize=QUEUE, sampling_interval=ua.Double(interval)
        )
        for node, result in zip(nodes, results, strict=True):
            if isinstance(result, ua.StatusCode):
                message = f"{self._server.url} does not give {node.nodeid.to_string()}: {result.name}"
                # A server that has just started again may not have all its nodes yet.
                raise UaError(message) if self._was_connected else FeedError(message)
        self._was_connected = True
        log.info("Subscribed to %s", self._server.url)
        while not (
            lost.is_set() or self._stopped.is_set() or (self._missed and 2 * len(self._buffer) < self._buffer.size)
        ):
            await asyncio.sleep(0.1)

    def datachange_notification(self, node: Node, given: object, change: DataChangeNotif) -> None:
        data = change.monitored_item.Value
        stamps = [*map(_seconds, filter(None, (data.SourceTimestamp, data.ServerTimestamp))), time.time()]
        value = None
        if data.StatusCode is None or data.StatusCode.is_good():
            try:
                value = as_value(given)
            except ValueError as error:
                self._buffer.warn(f"Values skipped for {node.nodeid.to_string()}", error)
                return
        else:
            # A bad status often comes with the last good value's time, and must not withdraw that value.
            stamps = [t for t in stamps if t > self._latest.get(node.nodeid, 0)] or stamps[-1:]
        self._latest[node.nodeid] = t = next(t for t in stamps if t > 0)
        readings = [
            Reading(route.session, route.session, route.signal, t, value) for route in self._routes[node.nodeid]
        ]
        self._missed |= not self._buffer.put(Arrival(readings))

    def status_change_notification(self, status: ua.StatusChangeNotification) -> None:
        """The server has ended the subscription."""
        self._missed = True


def _seconds(moment: datetime) -> float:
    """OPC UA writes "no time" as the year 1601 or 9999. Both give 0."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if 1970 < moment.year < 2200 else 0
