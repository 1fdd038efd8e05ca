"""Finding stored samples by their times, which rise except where a break has let them start afresh."""

from bisect import bisect_left
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from livesysid.core import InputError
from livesysid.readings import ReadingError, Spelling
from livesysid.readings.messages import read_times
from livesysid.readings.series import SECOND
from livesysid.service.store import samples
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Layout, Samples

_ROUNDING = 0.5 / SECOND


def spelling_of(stamp: str) -> Spelling:
    return read_times([stamp], Spelling.SECONDS, "t")[1] if stamp else Spelling.SECONDS


class Timeline:
    def __init__(self, connection: Connection, head: Head, layout: Layout) -> None:
        self._connection, self._head, self._layout = connection, head, layout

    def _sample(self, offset: int) -> Samples:
        return samples.as_posted(self._connection, self._head, self._layout, offset, offset + 1)

    def time_at(self, offset: int) -> float | str | None:
        """As it was sent."""
        found = self._sample(offset)
        return found.stamps[0] or (None if np.isnan(t := float(found.records["t"][0])) else t)

    def seconds(self, field: str, text: str) -> float:
        """A time that a user asks for, less what rounding may have taken from a stored one that equals it."""
        time: float | str = text
        with suppress(ValueError):
            time = float(text)
        newest = self._sample(self._head.next_offset - 1)
        if np.isnan(newest.records["t"]).any():
            raise InputError(field, "is a time, and the newest sample has none; give an offset")
        try:
            return float(read_times([time], spelling_of("".join(newest.stamps)), field)[0][0]) / SECOND - _ROUNDING
        except ReadingError as error:
            raise InputError(field, error.message) from None

    def offset_at(self, seconds: float, before: int | None = None) -> int:
        """The first of the samples from that time on. The search goes back from the newest, or from an offset."""
        first, high, step = self._head.first_offset, self._head.next_offset if before is None else before, 1

        def is_later(offset: int) -> bool:
            return bool(self._sample(offset).records["t"][0] >= seconds)

        while high - step >= first and is_later(high - step):
            high, step = high - step, 2 * step
        return bisect_left(range(high), True, max(first, high - step), key=is_later)

    def span(self, since: str | None, until: str | None) -> tuple[int, int]:
        """The offsets of the samples from one time and before another."""
        stop = self._head.next_offset if until is None else self.offset_at(self.seconds("to", until))
        return self._head.first_offset if since is None else self.offset_at(self.seconds("from", since), stop), stop
