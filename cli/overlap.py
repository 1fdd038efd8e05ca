"""Where a file of readings meets the samples that a session holds.

Its last sample may have been made from only some of its readings, and lab results come later than their samples. So
such a file is placed by its times, and not by its offsets.
"""

from typing import NamedTuple

import numpy as np

from livesysid.client import Samples, Session
from livesysid.readings import Grid, ReadingError, Spelling, microseconds
from livesysid.readings.messages import read_times
from livesysid.readings.series import SECOND, Floats, Whole
from livesysid.schema import limits

COMPARED = 1_000
"""The newest stored samples, which a file must agree with."""


class Lab(NamedTuple):
    t: float
    output: int
    value: float


def send_labs(session: Session, labs: list[Lab]) -> tuple[int, int]:
    """Returns how many were taken, and how many came too late."""
    if not labs:
        return 0, 0
    t, outputs, values = np.array(labs).T
    receipt = session.send_readings(
        {name: (t[outputs == k], values[outputs == k]) for k, name in enumerate(session.outputs)}
    )
    return receipt.lab_results, receipt.late


def _microseconds(times: list[float | str]) -> Whole:
    try:
        return read_times(times, Spelling.SECONDS, "t")[0]
    except ReadingError:
        # Rows may have been posted with a zone and without.
        return np.concatenate([read_times([t], Spelling.SECONDS, "t")[0] for t in times])


class _Stored:
    """Samples since the latest declared break among them, before which time may have run another way."""

    def __init__(self, found: Samples, grid: Grid) -> None:
        first = max([found.start, *found.restarts]) - found.start
        times = [t for t in (found.t or [])[first:] if t is not None]
        self.timed, self._grid = bool(times) and first + len(times) == len(found), grid
        self.periods = grid.nearest(_microseconds(times))
        self.y = np.column_stack(list(found.y.values()))[first:]
        self.u = np.array(list(found.u.values())).reshape(len(found.u), len(found)).T[first:]

    def rows(self, seconds: Floats) -> tuple[Whole, Whole]:
        """Which of these times have a stored sample, and its row."""
        periods = self._grid.nearest(microseconds(seconds))
        found = np.flatnonzero(np.isin(periods, self.periods))
        return found, np.searchsorted(self.periods, periods[found])


class Overlap:
    """The stored samples from offset `start` on."""

    def __init__(self, session: Session, start: int) -> None:
        assert session.info.sample_time is not None
        self._session, self._start, self._grid = session, start, Grid(0, 0, session.info.sample_time)
        self._tail = _Stored(session.samples(max(start, session.next_offset - COMPARED)), self._grid)
        self.timed = self._tail.timed
        self._votes = np.zeros((2, 2), int)
        """For outputs and for inputs, how many values agree and how many were compared."""
        self.labs: list[Lab] = []
        """The file's outputs that the session lacks, or has another value for."""
        self.old = 0
        """The file's samples that are no later than the stored ones."""

    def compare(self, seconds: Floats, u: Floats, y: Floats, ending: bool) -> int:
        """Returns how many of these samples are old. `ending` says that the file may end with them."""
        tail = self._tail
        old = int(np.searchsorted(self._grid.nearest(microseconds(seconds)), tail.periods[-1], "right"))
        ours, theirs = tail.rows(seconds[:old])
        whole = theirs < len(tail.periods) - 1
        for votes, own, stored in zip(self._votes, (y, u), (tail.y, tail.u), strict=True):
            a, b = own[ours[whole]], stored[theirs[whole]]
            votes += (a == b).sum(), (~np.isnan(a + b)).sum()
        self._note_labs(seconds[:old], y[:old], ending and old == len(y))
        self.old += old
        return old

    def _note_labs(self, seconds: Floats, y: Floats, ending: bool) -> None:
        newest, half = float(self._grid.start(self._tail.periods[-1])) / SECOND, self._grid.sample_time / 2
        rows = np.flatnonzero((seconds >= newest - limits.LAB_AGE) & ~np.isnan(y).all(axis=1))
        if not len(rows):
            return
        found = self._session.samples(self._start, since=seconds[rows[0]] - half, until=seconds[rows[-1]] + half)
        stored, known = _Stored(found, self._grid), np.full(y.shape, np.nan)
        ours, theirs = stored.rows(seconds)
        known[ours] = stored.y[theirs] if stored.timed else np.nan
        differs = (y != known) & ~np.isnan(y)
        # A file's first and last samples may be made from only some of their readings, so they correct nothing.
        differs[0] &= np.isnan(known[0]) | (self.old > 0)
        differs[-1] &= np.isnan(known[-1]) | (not ending)
        for row, output in np.argwhere(differs[rows]).tolist():
            self.labs.append(Lab(seconds[rows[row]], output, y[rows[row], output]))

    @property
    def agrees(self) -> bool:
        # One lab result that was corrected must not outvote all the inputs.
        same, compared = self._votes[0] if self._votes[0, 1] > 2 or not self._votes[1, 1] else self._votes[1]
        return self.old <= 1 or bool(2 * same > compared)
