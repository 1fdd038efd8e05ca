"""A copy of a model on its way through the stored samples."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.service.errors import NotFoundError
from livesysid.service.live import history, recovery
from livesysid.service.live.session import LiveSession
from livesysid.service.store import exclusions, heads, late, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Records, Samples
from livesysid.service.threads import Threads

SLICE = 1_000
"""Samples between two looks at whether the retrain is still wanted."""


class _Stretch(NamedTuple):
    """Stored samples that this pass has learned."""

    start: int
    stop: int
    shift: int
    """What their offsets are higher by in the copy, which counts every pass."""


class Trainee:
    def __init__(self, session: LiveSession, head: Head, model: Identifier) -> None:
        self.session, self.head, self.model = session, head, model
        self.dismissed = False
        self.covered = 0
        """Stored samples of all passes so far, frozen ones included."""
        self._layout = samples.layout_of(model.spec)
        self.rewind()

    def rewind(self) -> None:
        self.offset, self.learned, self._broken = self.head.first_offset, 0, True
        self._stretches: list[_Stretch] = []

    def check(self, head: Head) -> None:
        if head.session != self.head.session:
            raise NotFoundError("The session was deleted.")

    async def advance(self, stop: int, threads: Threads) -> None:
        """Goes on to an offset, and learns the late values that come meanwhile for the samples behind it."""
        while True:
            self.head, entries, page = await self.session.backend.database.read(self._read, stop)
            await threads.run(self._learn, entries, page)
            if self.offset >= min(stop, self.head.next_offset):
                return

    def _read(self, connection: Connection, stop: int) -> tuple[Head, list[late.Entry], Samples]:
        head = heads.get(connection, self.session.id)
        self.check(head)
        entries: list[late.Entry] = []
        while more := late.after(connection, head, entries[-1].number if entries else self.head.last_late):
            entries += more
        start = max(self.offset, head.first_offset)
        bad = exclusions.standing(connection, head)
        return head, entries, history.page(connection, head, self._layout, start, stop, bad).samples

    def _learn(self, entries: list[late.Entry], page: Samples) -> None:
        # The copy is never ahead of the stream, so no value is later for it than it was for the live model.
        for entry in entries:
            self._learn_late(entry)
        self._broken |= page.start != self.offset
        self.offset = page.start
        for run in recovery.runs(page.records):
            for first in range(0, len(run), SLICE):
                if self.dismissed:
                    return
                self._learn_run(run[first : first + SLICE])

    def _learn_run(self, run: Records) -> None:
        frozen = bool(run["frozen"][0])
        if not frozen:
            stretch = _Stretch(self.offset, self.offset + len(run), self.model.next_offset - self.offset)
            if not self._broken:
                stretch = stretch._replace(start=self._stretches.pop().start)
            self._stretches.append(stretch)
            recovery.learn_run(self.model, run, restart=self._broken)
            self.learned += len(run)
        self._broken = frozen
        self.offset += len(run)
        self.covered += len(run)

    def _learn_late(self, entry: late.Entry) -> None:
        values = entry.values(len(self.model.spec.outputs))
        for stretch in self._stretches:
            start, stop = max(stretch.start, entry.start), min(stretch.stop, entry.stop)
            if start < stop and not np.isnan(part := values[start - entry.start : stop - entry.start]).all():
                if not entry.places:
                    self.model.measure(start + stretch.shift, part)
                    continue
                # A lab result may be too old for the networks, or correct one that this pass has learned.
                for row in np.flatnonzero(~np.isnan(part).all(axis=1)).tolist():
                    with suppress(InputError):
                        self.model.measure(start + stretch.shift + row, part[row : row + 1])
