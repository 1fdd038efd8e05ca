"""A new session from another's stored samples. Nobody sees it until it has learned them all."""

import secrets
from contextlib import suppress

import numpy as np
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.readings import Grid, Readings, Sampler, Spelling, microseconds, spelled
from livesysid.schema.sessions import Session, SessionFromSource
from livesysid.schema.spec import Spec
from livesysid.service.errors import GoneError, ServiceError
from livesysid.service.live import history, recovery
from livesysid.service.live.backend import Backend
from livesysid.service.live.sampling import refusals
from livesysid.service.live.state import State
from livesysid.service.store import exclusions, heads, removal, samples, sessions, watches
from livesysid.service.store.samples import Layout, Records, Samples
from livesysid.service.store.timeline import spelling_of

Rows = tuple[Records, list[str]]


def _spec(request: SessionFromSource, source: Spec) -> Spec:
    given = {name: value for name, value in request if value is not None and name not in ("id", "source")}
    fields = dict(source) | given
    inputs, outputs = set(fields["inputs"]), set(fields["outputs"])
    if not outputs & {*source.inputs, *source.outputs}:
        raise InputError("outputs", f"must name at least one of the source's signals, {source.inputs + source.outputs}")
    kept = (inputs & set(source.inputs)) | (outputs & set(source.outputs))
    # Lags count samples, and their defaults depend on the model.
    alike = (fields["model"].kind, fields["sample_time"]) == (source.model.kind, source.sample_time)
    fields["lags"] = {name: lags for name, lags in source.lags.items() if name in kept and alike} | (request.lags or {})
    ranges = {name: ends for name, ends in source.ranges.items() if name in inputs | outputs}
    try:
        return Spec(**fields | {"ranges": ranges | (request.ranges or {})})
    except ValidationError as error:
        raise RequestValidationError(error.errors(include_url=False, include_context=False)) from None


def _with_silent(page: history.Page, period: float | None) -> Rows:
    """Gives the lab results of gaps rows of their own."""
    start, records, stamps = page.samples
    if not page.silent or period is None:
        return records, stamps
    places = sorted({(at.offset - start, -at.periods) for at in page.silent})
    rows, periods = np.array(places).T
    added, index = records[rows], {place: n for n, place in enumerate(places)}
    added["u"] = np.where(rows[:, None] > 0, records["u"][rows - 1], np.nan)
    added["y"], added["t"] = np.nan, added["t"] + periods * period
    for at, value in page.silent.items():
        added["y"][index[at.offset - start, -at.periods], at.output] = value
    spelling = spelling_of(stamps[rows[0]])
    texts = spelled(added["t"].copy(), spelling) if spelling else ""
    return np.insert(records, rows, added), np.insert(np.array(stamps, object), rows, texts).tolist()


def _chosen(records: Records, source: Spec, spec: Spec, layout: Layout) -> Records:
    """A signal that the source lacks was never measured."""
    names, new = source.inputs + source.outputs, np.zeros(len(records), layout)
    values = np.column_stack([records["u"], records["y"], np.full(len(records), np.nan)])
    for field, wanted in (("u", spec.inputs), ("y", spec.outputs)):
        new[field] = values[:, [names.index(name) if name in names else -1 for name in wanted]]
    for field in ("t", "restart", "frozen"):
        new[field] = records[field]
    return new


class _Resampler:
    """Takes stored samples as readings, and gives those of another period."""

    def __init__(self, grid: Grid, period: float, layout: Layout) -> None:
        self._sampler, self._period, self._layout = Sampler(grid), period, layout
        self._timed, self._frozen, self._counted = True, False, 0

    def add(self, records: Records, stamps: list[str]) -> list[Rows]:
        found, at = [], 0
        for run in recovery.runs(records):
            timed = not np.isnan(run["t"][0])
            if run["restart"][0] or timed != self._timed:
                found.append(self.flush())
                self._sampler, self._counted = self._sampler.restarted(), 0
            self._timed, self._frozen = timed, bool(run["frozen"][0])
            t = run["t"] if timed else (self._counted + np.arange(len(run))) * self._period
            values = np.hstack([run["u"], run["y"]])
            rows, signals = np.nonzero(~np.isnan(values) | (np.arange(values.shape[1]) < run["u"].shape[1]))
            spelling = self._sampler.spelling or spelling_of(stamps[at])
            found.append(self._take(Readings.of(signals, microseconds(t)[rows], values[rows, signals]), spelling))
            at, self._counted = at + len(run), self._counted + len(run)
        return found

    def flush(self) -> Rows:
        return self._take(Readings.joined(), self._sampler.spelling, flush=True)

    def _take(self, readings: Readings, spelling: Spelling, flush: bool = False) -> Rows:
        outcome = self._sampler.add(readings, spelling=spelling, trusted=True, flush=flush)
        self._sampler, made = outcome.sampler, outcome.samples
        records = np.zeros(len(made.t), self._layout)
        records["u"], records["y"], records["frozen"] = made.u, made.y, self._frozen
        records["t"], records["restart"][:1] = made.t if self._timed else np.nan, made.restart
        return records, spelled(made.t, spelling).tolist() if spelling else [""] * len(records)


def _resampler(source: Spec, model: Identifier) -> _Resampler | None:
    spec, old, new = model.spec, source.sample_time, model.spec.sample_time
    if old is None or new is None or old == new:
        return None
    if new < old:
        raise InputError("sample_time", f"must be at least the source's, {old:g}, whose samples hold nothing finer")
    return _Resampler(Grid(len(spec.inputs), len(spec.outputs), new, 0), old, samples.layout_of(spec))


async def _append(state: State, parts: list[Rows]) -> None:
    records, stamps = np.concatenate([part[0] for part in parts]), [stamp for part in parts for stamp in part[1]]

    def learn(model: Identifier) -> None:
        recovery.learn_all(model, records, records["predicted"])
        model.learning = True

    if len(records):
        lesson, _ = await state.learn(learn, state.backend.retraining)
        await state.commit(lesson, *samples.extend(state.head, Samples(state.head.next_offset, records, stamps)))


async def derive(backend: Backend, request: SessionFromSource) -> Session:
    database, id, hidden = backend.database, request.id or secrets.token_hex(8), removal.provisional_id()
    head, source = await database.look(sessions.head_and_spec, request.source)
    await database.look(sessions.check_free, id)
    bad, layout = await database.look(exclusions.standing, head), samples.layout_of(source)
    model = await backend.work.run(Identifier.from_spec, _spec(request, source))
    with refusals():
        resampler = _resampler(source, model)

    def query(connection: Connection, start: int) -> history.Page:
        now = heads.get_by_key(connection, head.session)
        if now is None or now.first_offset > start:
            raise GoneError("The source's samples were removed while they were being learned.")
        return history.page(connection, head, layout, start, head.next_offset, bad)

    def converted(page: history.Page) -> list[Rows]:
        records, stamps = _with_silent(page, source.sample_time)
        records = _chosen(records, source, model.spec, state.layout)
        with refusals():
            return resampler.add(records, stamps) if resampler else [(records, stamps)]

    created = await database.write(sessions.create, hidden, model.spec, 0, True)
    state = State(backend, created, await database.look(watches.get, created), model)
    try:
        start = head.first_offset
        while start < head.next_offset:
            page = await database.read(query, start)
            await _append(state, await backend.work.run(converted, page))
            start = page.samples.stop
        if resampler:
            await _append(state, [resampler.flush()])
        await state.checkpoint()
        return await database.write(sessions.publish, hidden, id)
    except Exception:
        with suppress(ServiceError):
            await database.write(removal.remove, hidden)
        raise
