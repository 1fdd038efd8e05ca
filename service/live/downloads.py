"""Stored samples and snapshots on their way out. They come from the store alone, and load no live model."""

import csv
import io
import math
from collections.abc import AsyncIterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from livesysid.schema import limits
from livesysid.schema.samples import SamplePage
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import Spec
from livesysid.service.errors import GoneError
from livesysid.service.live import recovery
from livesysid.service.live.batches import by_name
from livesysid.service.live.session import LiveSession
from livesysid.service.store import heads, samples, sessions, snapshots
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Samples
from livesysid.service.store.timeline import Timeline

CSV_VALUES = 20_000
"""Values in one piece of a CSV download."""


Times = tuple[str | None, str | None]
"""Samples from one time, and before another."""


class _Read(NamedTuple):
    head: Head
    spec: Spec
    samples: Samples
    stop: int
    """Where the samples that were asked for end."""


def _read(connection: Connection, id: str, start: int, limit: int, values: int, times: Times = (None, None)) -> _Read:
    head, spec = sessions.head_and_spec(connection, id)
    layout = samples.layout_of(spec)
    first, end = Timeline(connection, head, layout).span(*times)
    start = max(start, first)
    end = min(end, start + limit)
    stop = min(end, start + values // (len(spec.inputs) + 2 * len(spec.outputs)))
    return _Read(head, spec, samples.read(connection, head, layout, start, stop), end)


def _times(found: Samples) -> list[float | str]:
    return [stamp or seconds for stamp, seconds in zip(found.stamps, found.records["t"].tolist(), strict=True)]


def _page(connection: Connection, id: str, start: int, limit: int, times: Times) -> SamplePage:
    head, spec, found, _ = _read(connection, id, start, limit, limits.VALUES, times)
    records = found.records
    return SamplePage.model_construct(
        start=found.start,
        next_offset=head.next_offset,
        t=None if np.isnan(records["t"]).all() else list(_times(found)),
        u=by_name(spec.inputs, records["u"]),
        y=by_name(spec.outputs, records["y"]),
        predicted=by_name(spec.outputs, records["predicted"]),
        restarts=(found.start + np.flatnonzero(records["restart"])).tolist(),
    )


async def page(session: LiveSession, start: int, limit: int, times: Times) -> SamplePage:
    backend = session.backend
    backend.database.refuse_if_away()
    return await backend.work.run(lambda: backend.database.reading(_page, session.id, start, limit, times))


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _header(spec: Spec) -> str:
    names = [*spec.inputs, *spec.outputs, *(f"{name} (predicted)" for name in spec.outputs)]
    text = io.StringIO()
    columns = ["offset", *(["t"] if spec.sample_time else []), *map(_as_text, names), "restart"]
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(columns)
    # Without the byte order mark, Excel reads a name such as °C in a legacy code page.
    return "\ufeff" + text.getvalue()


def _rows(spec: Spec, found: Samples) -> str:
    records, text = found.records, io.StringIO()
    signals = np.hstack([records["u"], records["y"], records["predicted"]]).T.tolist()
    columns = [
        [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in column]
        for column in ([_times(found), *signals] if spec.sample_time else signals)
    ]
    restarts = records["restart"].astype(int).tolist()
    csv.writer(text).writerows(zip(range(found.start, found.stop), *columns, restarts, strict=True))
    return text.getvalue()


async def as_csv(session: LiveSession, start: int, limit: int, times: Times) -> AsyncIterator[str]:
    """The first piece is read at once, so that a refusal still comes before the reply begins."""
    backend = session.backend
    head, spec, first, stop = await backend.database.read(_read, session.id, start, limit, CSV_VALUES, times)

    async def pieces() -> AsyncIterator[str]:
        yield _header(spec) + await backend.work.run(_rows, spec, first)
        at = first.stop
        while at < stop:
            now, _, found, _ = await backend.database.read(_read, session.id, at, stop - at, CSV_VALUES)
            if now.session != head.session or found.start != at:
                raise GoneError("The samples were removed during the download.")
            yield await backend.work.run(_rows, spec, found)
            at = found.stop

    return pieces()


async def stored_snapshot(session: LiveSession, id: int) -> snapshots.Stored:
    def query(connection: Connection) -> snapshots.Stored:
        return snapshots.get(connection, heads.get(connection, session.id), id)

    return await session.backend.database.read(query)


async def document(session: LiveSession, stored: snapshots.Stored) -> Snapshot:
    return await session.backend.work.run(lambda: recovery.decode(stored).snapshot())
