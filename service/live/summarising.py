"""Summaries of the stored samples. They come from the store alone, and load no live model."""

from contextlib import suppress
from datetime import datetime

import numpy as np

from livesysid.core import InputError
from livesysid.schema.spec import Spec
from livesysid.schema.summary import ClockKind, Summary
from livesysid.service.errors import StaleError, UnavailableError
from livesysid.service.live.points import Points
from livesysid.service.live.pyramid import Pyramid
from livesysid.service.live.session import LiveSession
from livesysid.service.store import sessions
from livesysid.service.store.database import Database
from livesysid.service.store.samples import Samples

ATTEMPTS = 5
UNIX = 10**9
"""Seconds from 1970 to 2001. Times that are larger began counting in 1970."""
GAP = 1.5
"""Sample periods. A longer step has left a sample out."""


def _clock(last: Samples) -> ClockKind | None:
    if not len(last.records) or np.isnan(seconds := last.records["t"][0]):
        return None
    if stamp := last.stamps[0]:
        return "instant" if datetime.fromisoformat(stamp).tzinfo else "plant"
    return "instant" if UNIX < seconds < 100 * UNIX else "seconds"


def _gaps(found: Points, sample_time: float | None) -> list[tuple[float, float]]:
    before = np.append(found["before"], found["t_last"][:-1])
    after = np.append(found["after"], found["t_first"][1:])
    long = after - before > GAP * (sample_time or np.inf)
    return sorted(zip(before[long].tolist(), after[long].tolist(), strict=True))


def _envelopes(spec: Spec, found: Points, signals: list[str]) -> dict[str, dict[str, object]]:
    groups = {"u": spec.inputs, "y": spec.outputs, "predicted": spec.outputs, "error": spec.outputs}
    envelopes: dict[str, dict[str, object]] = {group: {} for group in groups}
    for column, (group, name) in enumerate((group, name) for group, names in groups.items() for name in names):
        if name in signals or not signals:
            envelopes[group][name] = {"low": found["low"][:, column], "high": found["high"][:, column]}
    return envelopes


def _summary(database: Database, id: str, start: int, stop: int, most: int, signals: list[str]) -> Summary:
    head, spec = database.reading(sessions.head_and_spec, id)
    if unknown := [name for name in signals if name not in spec.inputs + spec.outputs]:
        raise InputError("signal", f"{unknown[0][:200]!r} is not one of the session's signals")
    start = min(max(start, head.first_offset), head.next_offset)
    stop, width = min(max(stop, start), head.next_offset), 1
    while (stop - 1) // width - start // width >= most:
        width *= 2
    start, stop = start // width * width, -(-stop // width) * width
    pyramid = Pyramid(database, head, spec)
    found = pyramid.points(start, stop, width)
    start, stop = max(start, head.first_offset), min(stop, head.next_offset)
    return Summary.model_construct(
        start=start,
        stop=stop,
        next_offset=head.next_offset,
        width=width,
        offset=found["offset"],  # type: ignore[arg-type]  # Arrays stand for lists until `replies` writes them.
        t_first=found["t_first"],  # type: ignore[arg-type]
        t_last=found["t_last"],  # type: ignore[arg-type]
        rising=bool(len(found) and found["rising"].all() and (found["t_first"][1:] > found["t_last"][:-1]).all()),
        clock=_clock(pyramid.samples(stop - 1, stop)),
        gaps=_gaps(found, spec.sample_time),
        restarts=found["restart"][found["restart"] >= 0].tolist(),
        **_envelopes(spec, found, signals),  # type: ignore[arg-type]
    )


async def summary(session: LiveSession, start: int, stop: int, most: int, signals: list[str]) -> Summary:
    backend = session.backend
    backend.database.refuse_if_away()
    for _ in range(ATTEMPTS):
        with suppress(StaleError):
            return await backend.work.run(_summary, backend.database, session.id, start, stop, most, signals)
    raise UnavailableError("The oldest samples keep being removed while they are read. Send the request again.")
