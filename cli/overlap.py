"""Where a file of readings meets the samples that a session holds.

Its last sample may have been made from only some of its readings, and lab results come later than their samples. So
such a file is placed by its times, and not by its offsets.
"""

import numpy as np

from livesysid.client import ServiceError, Session
from livesysid.readings import Grid, Spelling, microseconds
from livesysid.readings.messages import read_times
from livesysid.readings.series import Floats, Whole
from livesysid.schema import limits


class Overlap:
    """The newest stored samples, from offset `start` on."""

    def __init__(self, session: Session, start: int) -> None:
        assert session.info.sample_time is not None
        self._session, self._grid = session, Grid(0, 0, session.info.sample_time)
        tail = session.samples(max(start, session.next_offset - limits.LATE))
        # Before a declared break, time may have run another way.
        first = max([tail.start, *tail.restarts]) - tail.start
        times = [t for t in (tail.t or [])[first:] if t is not None]
        self.timed = bool(times) and tail.start + first + len(times) == session.next_offset
        self._start = tail.start + first
        # Each is read alone, since rows may have been posted with a zone and without.
        self._periods = self._grid.nearest(np.array([read_times([t], Spelling.SECONDS, "t")[0][0] for t in times], int))
        self._y = np.column_stack([tail.y[name][first:] for name in session.outputs])
        self._u = (
            np.array([tail.u[name][first:] for name in session.inputs]).reshape(len(session.inputs), len(self._y)).T
        )
        self._votes = np.zeros((2, 2), int)
        """For outputs and for inputs, how many values agree and how many were compared."""
        self._labs: list[tuple[float, int, float]] = []
        self.old = 0
        """The file's samples that are no later than the stored ones."""

    def _rows(self, seconds: Floats) -> tuple[Whole, Whole]:
        """Which of these times have a stored sample, and its row."""
        periods = self._grid.nearest(microseconds(seconds))
        rows = np.minimum(np.searchsorted(self._periods, periods), len(self._periods) - 1)
        found = np.flatnonzero(self._periods[rows] == periods)
        return found, rows[found]

    def compare(self, seconds: Floats, u: Floats, y: Floats) -> int:
        """Returns how many of these samples are old."""
        old = int(np.searchsorted(self._grid.nearest(microseconds(seconds)), self._periods[-1], "right"))
        self.old += old
        ours, theirs = self._rows(seconds[:old])
        whole = theirs < len(self._periods) - 1
        for votes, own, stored in zip(self._votes, (y, u), (self._y, self._u), strict=True):
            a, b = own[ours[whole]], stored[theirs[whole]]
            votes += (a == b).sum(), (~np.isnan(a + b)).sum()
        for row, output in np.argwhere(np.isnan(self._y[theirs]) & ~np.isnan(y[ours])).tolist():
            self._labs.append((seconds[ours[row]], output, y[ours[row], output]))
        return old

    @property
    def agrees(self) -> bool:
        same, compared = self._votes[0] if self._votes[0, 1] else self._votes[1]
        return self.old <= 1 or bool(2 * same > compared)

    def fill(self, labs: list[tuple[float, int, float]] | None = None) -> tuple[int, int]:
        """Sends outputs for samples that had none. Returns how many were taken, and how many were not."""
        if labs is None:
            labs, self._labs = self._labs, []
        taken = 0
        for k, row in zip(*self._rows(np.array([lab[0] for lab in labs])), strict=True):
            _, output, value = labs[k]
            if not np.isnan(value):
                try:
                    self._session.measure(self._start + row, {self._session.outputs[output]: value})
                    taken += 1
                except ServiceError as error:
                    if error.status != 422:
                        raise
        return taken, len(labs) - taken
