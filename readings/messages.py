"""From a request's JSON to readings, and from an outcome to the reply."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from livesysid.readings.errors import ReadingError, TooManyError
from livesysid.readings.sampler import Outcome
from livesysid.readings.series import Readings, Spelling, Whole, microseconds
from livesysid.schema import limits
from livesysid.schema.readings import ReadingBatch, Receipt

STAMP_LENGTH = 40
_EPOCHS = {Spelling.LOCAL: datetime(1970, 1, 1), Spelling.INSTANT: datetime(1970, 1, 1, tzinfo=UTC)}


def from_batch(batch: ReadingBatch, signals: Sequence[str]) -> tuple[Readings, Spelling]:
    """`signals` are the session's inputs and then its outputs."""
    if sum(len(series.t) for series in batch.readings.values()) > limits.VALUES:
        raise TooManyError("readings", f"are more than {limits.VALUES:,}; send them in parts, oldest first")
    parts, spelling = [], Spelling.SECONDS
    given: Sequence[float | str] = []
    t = np.empty(0, np.int64)
    for name, series in batch.readings.items():
        if name not in signals:
            raise ReadingError(f"readings.{name}", f"is not a signal; the signals are {list(signals)}")
        # Tags that were polled together share their times.
        if series.t != given:
            given = series.t
            t, spelling = read_times(given, spelling, f"readings.{name}.t")
        parts.append(Readings.of(signals.index(name), t, np.array(series.value, np.float64)))
    return Readings.joined(*parts), spelling


def read_times(times: Sequence[float | str], spelling: Spelling, field: str) -> tuple[Whole, Spelling]:
    """Seconds or ISO 8601, in microseconds, and what they mean together with earlier times of this spelling."""
    if str not in set(map(type, times)):
        return microseconds(times, field), spelling
    seconds = list(times)
    for row, time in enumerate(times):
        if isinstance(time, str):
            moment = _moment(time, field, row)
            own = Spelling.LOCAL if moment.tzinfo is None else Spelling.INSTANT
            if own is not spelling:
                try:
                    spelling = spelling.joined(own)
                except ReadingError as error:
                    raise ReadingError(field, error.message, row) from None
            seconds[row] = (moment - _EPOCHS[own]).total_seconds()
    return microseconds(seconds, field), spelling


def _moment(text: str, field: str, row: int) -> datetime:
    # `fromisoformat` takes any character between the date and the time.
    if len(text) <= STAMP_LENGTH and not text.strip("0123456789-+:.,TtWZ "):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    raise ReadingError(field, "must be seconds, or ISO 8601 such as 2026-03-01T12:00:00Z", row)


def receipt(outcome: Outcome, next_offset: int, t: Any, predicted: dict[str, Any]) -> Receipt:
    """The columns may be arrays, whose NaN becomes null when the message is written."""
    return Receipt.model_construct(
        next_offset=next_offset,
        accepted=outcome.accepted,
        repeated=outcome.repeated,
        late=outcome.late,
        lab_results=outcome.lab_results,
        ahead=outcome.sampler.ahead,
        gaps=outcome.gaps,
        breaks=outcome.breaks,
        t=t,
        predicted=predicted,
    )
