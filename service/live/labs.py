"""Finding the place of lab results, which come by their times, among the stored samples and in the model's past."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from livesysid.readings import Grid, LabResults, microseconds
from livesysid.readings.series import Mask, alike
from livesysid.service.live.history import is_excluded
from livesysid.service.live.state import State
from livesysid.service.store import exclusions, heads, late, samples
from livesysid.service.store.late import Silent
from livesysid.service.store.samples import Samples

FIRST_PAGE = 64


def _back(state: State) -> Iterator[Samples]:
    """Pages from the newest sample to the latest declared break. Each ends with the first sample of the one before."""
    head, stop, length = state.head, state.head.next_offset, FIRST_PAGE

    def query(connection: Connection) -> Samples:
        heads.check_unpruned(connection, head)
        return samples.read(connection, head, state.layout, stop - length, stop)

    while stop > head.first_offset:
        found = state.backend.database.reading(query)
        records, timed = found.records, ~np.isnan(found.records["t"])
        begins = np.flatnonzero(records["restart"] | ~np.append(True, timed[:-1]))
        first = int(begins[-1]) if len(begins) else 0
        if timed[-1]:
            yield Samples(found.start + first, records[first:], [])
        if len(begins) or not timed[-1] or found.start == head.first_offset:
            return
        stop, length = found.start + 1, min(4 * length, samples.page_length(state.layout))


def place(state: State, grid: Grid, labs: LabResults) -> tuple[late.Placed, Mask]:
    """For a thread. Returns the results that change a stored value, and marks those that have no place."""
    database, periods = state.backend.database, grid.nearest(microseconds(labs.t))
    placed, sought, lost = np.zeros(len(periods), late.PLACED), np.ones(len(periods), bool), np.ones(len(periods), bool)
    placed["output"], placed["value"], newer = labs.output, labs.value, 0
    for page in _back(state) if len(periods) else ():
        t = page.records["t"].copy()
        own, gaps = grid.nearest(microseconds(t)), state.model.gaps(t)
        ticks = np.cumsum(gaps + 1)
        here = np.flatnonzero(sought & (periods >= own[0]) & (periods <= own[-1]))
        rows = np.searchsorted(own, periods[here])
        silent = own[rows] - periods[here]
        placed["offset"][here], placed["silent"][here] = page.start + rows, silent
        placed["behind"][here] = newer + ticks[-1] - ticks[rows] + silent
        placed["previous"][here] = page.records["y"][rows, labs.output[here]]
        # Within a break the inputs are not known, so there is nothing to learn a result against.
        sought[here], lost[here] = False, silent > gaps[rows]
        if len(in_gaps := here[(silent > 0) & ~lost[here]]):
            known = database.reading(late.in_gaps, state.head, page.start, page.stop)
            places = placed[in_gaps][["offset", "silent", "output"]].tolist()
            placed["previous"][in_gaps] = [known.get(Silent(*at), np.nan) for at in places]
        newer += ticks[-1] - ticks[0]
        if not sought.any():
            break
    placed = placed[~lost & ~alike(placed["value"], placed["previous"])]
    if len(placed):
        bad = database.reading(exclusions.standing, state.head)
        placed["behind"][is_excluded(placed["offset"], bad)] = late.NOT_LEARNED
    return placed, lost
