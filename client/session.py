"""One session's routes."""

import logging
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from livesysid.client import readings
from livesysid.client.columns import Arrays, Batch, Signals, count_rows, to_arrays, to_columns, to_lists
from livesysid.client.errors import ServiceError
from livesysid.client.readings import Tags, Time, time_text
from livesysid.client.results import Forecast, Samples
from livesysid.client.stream import Pipeline
from livesysid.client.transport import Transport
from livesysid.schema import forecasts, limits, sessions
from livesysid.schema.exclusions import Exclusion, ExclusionList
from livesysid.schema.insight import Diagnostics, Linearization, Rules
from livesysid.schema.process import ProcessModel
from livesysid.schema.readings import IntakeReport, Receipt
from livesysid.schema.samples import Advised, Measured, SamplePage
from livesysid.schema.sessions import Retrained, RetrainList, RunningRetrain, SnapshotInfo, SnapshotList
from livesysid.schema.snapshot import Snapshot

REQUEST_VALUES = limits.VALUES // 8
"""Well below the limit, so that a wide session answers long before the timeout."""

History = tuple[Signals, Signals]
log = logging.getLogger(__name__)


def _between(since: Time | None, until: Time | None) -> dict[str, Any]:
    return {name: time_text(time) for name, time in (("from", since), ("to", until)) if time is not None}


def _one_row(point: Signals, names: Sequence[str], field: str) -> dict[str, float]:
    columns = to_columns(point, names, field, partial=True)
    if count_rows(*columns.values()) > 1:
        raise ValueError(f"{field} must have one value for each signal")
    return {name: column.item() for name, column in columns.items()}


class Session:
    """A session on the service. It numbers the samples that it sends, so only one thread should send through it."""

    def __init__(self, transport: Transport, info: sessions.Session) -> None:
        self._transport = transport
        self._path = f"/v1/sessions/{info.id}"
        self.id, self.inputs, self.outputs = info.id, info.inputs, info.outputs
        self.info = info
        """The spec and the state, as last read."""
        self.next_offset = info.next_offset
        """The offset that the next sample gets."""
        self.warning: str | None = None
        """What the service last found wrong with the rows' times. The first is also logged."""

    def __repr__(self) -> str:
        return f"<Session {self.id}: {self.inputs} -> {self.outputs}, next_offset={self.next_offset}>"

    @property
    def page_url(self) -> str:
        return f"{self._transport.url}/#session={self.id}"

    def refresh(self) -> sessions.Session:
        """Reads the session again, and carries on from the service's `next_offset`."""
        self.info = self._transport.call(sessions.Session, "GET", self._path)
        self.next_offset = self.info.next_offset
        return self.info

    def set_learning(self, learning: bool) -> None:
        """False freezes the parameters."""
        self.info = self._transport.call(sessions.Session, "PATCH", self._path, {"learning": learning})

    def delete(self) -> None:
        self._transport.change("DELETE", self._path, None, repeated=404)

    def learn(
        self, u: Signals, y: Signals, *, t: Any = None, restart: bool = False, offset: int | None = None
    ) -> Arrays:
        """Stores and learns samples, and returns each one's prediction, made before learning from it.

        `next_offset` moves only when all of them are stored, so the same call can be made again after any error.
        """
        first = end = self.next_offset if offset is None else int(offset)
        predicted: list[Mapping[str, Sequence[float | None]]] = [dict.fromkeys(self.outputs, ())]
        for message, count in Batch(u, y, t, restart).messages(self.inputs, self.outputs, first, REQUEST_VALUES):
            try:
                reply = self._transport.call(Advised, "POST", f"{self._path}/samples", message)
            except ServiceError as error:
                if end > first:
                    error.row = None if error.row is None else error.row + end - first
                    error.add_note(f"The first {end - first} rows are stored. The service counts from the next.")
                raise
            predicted.append(reply.predicted)
            self.note(reply)
            end += count
        self.next_offset = end
        return to_arrays(*predicted)

    def note(self, reply: Advised) -> None:
        if reply.warning and not self.warning:
            log.warning("Session %s: %s", self.id, reply.warning)
        self.warning = reply.warning or self.warning

    def send_readings(self, tags: Tags | None = None, *, flush: bool = False, restart: bool = False) -> Receipt:
        """Stores readings, such as `{"temp": (times, values)}`. The same call can be made again after any error."""
        bodies = readings.requests(tags or {}, bool(flush), bool(restart))
        receipt = readings.joined([self._transport.call(Receipt, "POST", f"{self._path}/readings", b) for b in bodies])
        self.next_offset = receipt.next_offset
        return receipt

    def intake(self) -> IntakeReport:
        """How far the readings have come, and what became of them."""
        return self._transport.call(IntakeReport, "GET", f"{self._path}/readings")

    def exclude(self, start: Time, stop: Time, reason: str | None = None) -> Exclusion:
        """Marks a stretch as bad, and waits until it is unlearned. An integer is an offset, and all else a time."""
        ends = [int(end) if isinstance(end, Integral) else time_text(end) for end in (start, stop)]
        body, timeout = {"start": ends[0], "stop": ends[1], "reason": reason}, self._transport.patient
        return self._transport.call(Exclusion, "POST", f"{self._path}/exclusions", body, timeout=timeout)

    def exclusions(self) -> list[Exclusion]:
        return self._transport.call(ExclusionList, "GET", f"{self._path}/exclusions").exclusions

    def delete_exclusion(self, exclusion: int) -> None:
        path = f"{self._path}/exclusions/{int(exclusion)}"
        self._transport.change("DELETE", path, None, repeated=404, timeout=self._transport.patient)

    def stream(self, batches: Iterable[Batch | History], *, window: int = 64) -> Iterator[Arrays]:
        """Learns over a WebSocket, up to `window` batches ahead of their predictions, which it yields in order."""
        with Pipeline(self._transport, f"{self._path}/stream") as pipeline:
            yield from pipeline.run(self, (b if isinstance(b, Batch) else Batch(*b) for b in batches), window)

    def measure(self, offset: int, y: Signals) -> int:
        """Fills outputs that were not measured when their samples were sent. Returns how many were learned."""
        body = {"offset": int(offset), "y": to_lists(to_columns(y, self.outputs, "y", partial=True))}
        return self._transport.call(Measured, "POST", f"{self._path}/measurements", body).learned

    def samples(
        self,
        start: int | None = None,
        limit: int | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Samples:
        """Stored samples: by default, all of them. A sample at `since` is among them, and one at `until` is not."""
        pages: list[SamplePage] = []
        left = 2**53 if limit is None else limit
        while True:
            params = {"limit": min(left, limits.BATCH)} | ({} if start is None else {"start": start})
            params |= _between(since, until)
            pages.append(page := self._transport.call(SamplePage, "GET", f"{self._path}/samples", params=params))
            count = len(page.y[self.outputs[0]])
            start, left = page.start + count, left - count
            if count == 0 or left <= 0 or start >= pages[0].next_offset:
                break
        times = [t for p in pages for t in p.t or [None] * len(p.y[self.outputs[0]])]
        return Samples(
            start=pages[0].start,
            t=times if any(p.t for p in pages) else None,
            u=to_arrays(*(p.u for p in pages)),
            y=to_arrays(*(p.y for p in pages)),
            predicted=to_arrays(*(p.predicted for p in pages)),
            restarts=[offset for p in pages for offset in p.restarts],
        )

    def download_csv(
        self,
        path: str | PathLike[str],
        start: int | None = None,
        limit: int | None = None,
        *,
        since: Time | None = None,
        until: Time | None = None,
    ) -> None:
        params = {name: value for name, value in (("start", start), ("limit", limit)) if value is not None}
        params |= _between(since, until)

        def attempt() -> None:
            address = f"{self._path}/samples.csv"
            with self._transport.open("GET", address, params=params) as reply, Path(path).open("wb") as file:
                file.writelines(reply.iter_bytes())

        self._transport.retry(attempt)

    def _origin(self, measured: Signals, history: History | None, snapshot: int | None) -> dict[str, Any]:
        origin: dict[str, Any] = {"snapshot": snapshot}
        if measured is not None:
            origin["measured"] = to_lists(to_columns(measured, self.outputs, "measured", partial=True))
        if history is not None:
            u, y = to_columns(history[0], self.inputs, "history.u"), to_columns(history[1], self.outputs, "history.y")
            origin["history"] = {"u": to_lists(u), "y": to_lists(y)}
        return origin

    def predict(
        self,
        u: Signals = None,
        *,
        horizon: int | None = None,
        measured: Signals = None,
        history: History | None = None,
        snapshot: int | None = None,
        level: float = 0.95,
    ) -> Forecast:
        """The outputs for these future inputs, of which the first is for sample `next_offset`."""
        body = self._origin(measured, history, snapshot) | {"level": level, "horizon": horizon and int(horizon)}
        if u is not None:
            body["u"] = to_lists(to_columns(u, self.inputs, "u"))
        reply = self._transport.call(forecasts.Forecast, "POST", f"{self._path}/predict", body)
        return Forecast.of(reply, reply.next_offset, reply.warming_up)

    def predict_many(
        self,
        candidates: Iterable[Signals] | NDArray[Any],
        *,
        measured: Signals = None,
        history: History | None = None,
        snapshot: int | None = None,
        level: float = 0.95,
    ) -> list[Forecast]:
        """A forecast for each of many input sequences of one length."""
        plans = [to_columns(u, self.inputs, f"candidates.{i}") for i, u in enumerate(candidates)]
        horizon = count_rows(*(column for plan in plans for column in plan.values()))
        step = limits.VALUES // max(1, horizon * (len(self.inputs) + 3 * len(self.outputs)))
        step = max(1, min(step, limits.CANDIDATES))
        body = self._origin(measured, history, snapshot) | {"level": level}
        found = []
        for start in range(0, len(plans), step):
            body["candidates"] = [to_lists(plan) for plan in plans[start : start + step]]
            reply = self._transport.call(forecasts.CandidateForecasts, "POST", f"{self._path}/predict", body)
            found += [Forecast.of(path, reply.next_offset, reply.warming_up) for path in reply.candidates]
        return found

    def linearize(
        self,
        u: Signals = None,
        y: Signals = None,
        *,
        measured: Signals = None,
        history: History | None = None,
        snapshot: int | None = None,
    ) -> Linearization:
        """A state-space model at the present point, or at the given one."""
        body = self._origin(measured, history, snapshot)
        for field, point, names in (("u", u, self.inputs), ("y", y, self.outputs)):
            if point is not None:
                body[field] = _one_row(point, names, field)
        return self._transport.call(Linearization, "POST", f"{self._path}/linearize", body)

    def process(self, u: Signals = None, *, snapshot: int | None = None) -> ProcessModel:
        """Each input's gain, dead time and time constant to each output, at the inputs `u` or the latest."""
        point = {} if u is None else _one_row(u, self.inputs, "u")
        params: dict[str, Any] = {"u": [f"{name}={value!r}" for name, value in point.items()]}
        params |= {} if snapshot is None else {"snapshot": snapshot}
        return self._transport.call(ProcessModel, "GET", f"{self._path}/process", params=params)

    def rules(self, output: str | None = None) -> Rules:
        params = {} if output is None else {"output": output}
        return self._transport.call(Rules, "GET", f"{self._path}/rules", params=params)

    def diagnostics(self) -> Diagnostics:
        return self._transport.call(Diagnostics, "GET", f"{self._path}/diagnostics")

    def retrain(self, passes: int = 1, *, idempotency_key: str | None = None) -> Retrained:
        """More passes over the stored samples. It waits as long as they take."""
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        timeout = self._transport.patient
        path = f"{self._path}/retrain"
        return self._transport.call(Retrained, "POST", path, {"passes": int(passes)}, headers=headers, timeout=timeout)

    def retrains(self) -> list[RunningRetrain]:
        """Those that are running or waiting, whoever asked for them, with their progress."""
        return self._transport.call(RetrainList, "GET", f"{self._path}/retrain").retrains

    def cancel_retrains(self) -> None:
        """Each one's own call raises `ConflictError`, and the model stays as it is."""
        self._transport.retry(lambda: self._transport.once("DELETE", f"{self._path}/retrain"))

    def save_snapshot(self, label: str | None = None) -> SnapshotInfo:
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        return self._transport.call(SnapshotInfo, "POST", f"{self._path}/snapshots", {"label": label}, headers=headers)

    def snapshots(self) -> list[SnapshotInfo]:
        return self._transport.call(SnapshotList, "GET", f"{self._path}/snapshots").snapshots

    def download_snapshot(self, snapshot: int | None = None) -> Snapshot:
        """A document for `Client.create_from_snapshot` or `Identifier.from_snapshot`. With no id, the present model."""
        number = self.save_snapshot("download").id if snapshot is None else int(snapshot)
        try:
            return self._transport.call(Snapshot, "GET", f"{self._path}/snapshots/{number}")
        finally:
            if snapshot is None:
                self.delete_snapshot(number)

    def delete_snapshot(self, snapshot: int) -> None:
        self._transport.change("DELETE", f"{self._path}/snapshots/{int(snapshot)}", None, repeated=404)

    def restore(self, snapshot: int) -> None:
        """Rolls back what was learned. The samples and offsets carry on."""
        self.info = self._transport.call(sessions.Session, "POST", f"{self._path}/snapshots/{int(snapshot)}/restore")
