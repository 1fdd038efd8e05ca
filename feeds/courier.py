"""Takes readings to the service, and estimates from it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from livesysid.client.errors import ConflictError, NotFoundError, ServiceError
from livesysid.client.transport import Transport, decode
from livesysid.feeds.buffer import Buffer, Reading, log
from livesysid.feeds.config import PLACEHOLDER, Config, FeedError, Plant
from livesysid.readings import Spelling, spelled
from livesysid.readings.clock import WITNESSES
from livesysid.schema.readings import Receipt

Publish = Callable[[str, bytes], None]


class Courier:
    """Each method makes one attempt, and all can be repeated: the service knows a reading that it has."""

    def __init__(self, transport: Transport, config: Config, buffer: Buffer, publish: Publish | None) -> None:
        self._transport, self._config, self._buffer, self._publish = transport, config, buffer, publish
        self._ready: set[str] = set()

    def prepare(self) -> None:
        for session, plant in self._config.sessions.items():
            if not PLACEHOLDER.search(session):
                self._open(session, plant)

    def deliver(self, readings: Iterable[Reading]) -> None:
        sessions: dict[tuple[str, str], list[Reading]] = {}
        for reading in readings:
            sessions.setdefault((reading.plant, reading.session), []).append(reading)
        for (name, session), own in sessions.items():
            plant = self._config.sessions[name]
            try:
                self._open(session, plant)
                self._post(session, plant, own)
            except NotFoundError:
                if plant.sample_time is None and name != session:
                    self._buffer.warn("Readings skipped", f"there is no session {session!r}", len(own))
                    continue
                self._ready.discard(session)
                self._open(session, plant)
                self._post(session, plant, own)

    def _open(self, session: str, plant: Plant) -> None:
        if session in self._ready:
            return
        try:
            info = from_json(self._transport.once("GET", f"/v1/sessions/{session}"))
        except NotFoundError:
            if plant.sample_time is None:
                raise
            spec = {"inputs": list(plant.inputs), "outputs": list(plant.outputs), "lateness": plant.lateness}
            with suppress(ConflictError):
                self._transport.once("POST", "/v1/sessions", {"id": session, "sample_time": plant.sample_time, **spec})
                log.info("Created %s", session)
            info = from_json(self._transport.once("GET", f"/v1/sessions/{session}"))
        for kind, tags in (("inputs", plant.inputs), ("outputs", plant.outputs)):
            if unknown := [signal for signal in tags if signal not in info[kind]]:
                raise FeedError(f"session {session!r} has the {kind} {info[kind]}, and not {unknown[0]!r}")
        self._ready.add(session)

    def _post(self, session: str, plant: Plant, readings: Sequence[Reading]) -> None:
        series: dict[str, dict[str, list[Any]]] = {}
        for reading, t in zip(readings, _instants([reading.t for reading in readings]), strict=True):
            own = series.setdefault(reading.signal, {"t": [], "value": []})
            own["t"].append(t)
            own["value"].append(reading.value)
        path = f"/v1/sessions/{session}/readings"
        receipt = decode(Receipt, self._transport.once("POST", path, {"readings": series}))
        if receipt.late:
            self._buffer.warn(
                "Readings too late", f"{session} needs a longer lateness, or a clock is behind", receipt.late
            )
        if receipt.ahead >= WITNESSES * (len(plant.inputs) + len(plant.outputs)):
            self._buffer.warn("Readings held back", f"{session} has {receipt.ahead:,} from a clock that may be ahead")
        if plant.publish and self._publish:
            for k, t in enumerate(_instants(receipt.t)):
                estimate = {"t": t, "predicted": {name: column[k] for name, column in receipt.predicted.items()}}
                self._publish(plant.publish.replace("{session}", session), to_json(estimate))


def is_passing(error: ServiceError) -> bool:
    """Whether the same request may succeed later."""
    return error.status >= 500 or error.status in (408, 429)


def _instants(seconds: Sequence[float]) -> list[str]:
    return list(spelled(np.array(seconds, np.float64), Spelling.INSTANT))
