"""The log of late values: outputs that came after their samples, in the order in which they were learned.

A stored sample never changes. Readers lay this log over it, where a later entry takes the place of an earlier one, and
a recovery replays each entry at the point in the stream where it came.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Executable, bindparam, delete, select

from livesysid.migrations.checksums import checksum
from livesysid.service.errors import DamagedError
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import late_values

CELL = np.dtype([("row", "<u4"), ("output", "<u2"), ("value", "<f8")])
"""One value, with its row counted from the entry's start."""
PLACE = np.dtype([("silent", "<u4"), ("behind", "<i8"), ("previous", "<f8")])
"""What a lab result has beside its cell: how many periods before its row it lies, if that is in a gap, and what
`Identifier.revise` needs."""
PLACED = np.dtype([("offset", "<i8"), ("output", "<i8"), ("value", "<f8"), ("silent", "<i8"), *PLACE.descr[1:]])
NOT_LEARNED = -1
"""In place of `behind`, within a bad stretch."""
LONGEST = 100_000
"""Samples that one entry may span, which bounds the search for those that touch an offset."""
PAGE = 200
"""Entries that a replay reads at a time."""


Placed = NDArray[np.void]


class Silent(NamedTuple):
    """Where a lab result lies that has no sample."""

    offset: int
    periods: int
    """Before that offset."""
    output: int


class Entry(NamedTuple):
    """One request's values."""

    session: int
    number: int
    next_offset: int
    """With `learning`, as the session was when the values came."""
    learning: bool
    start: int
    stop: int
    cells: bytes
    places: bytes = b""
    """For lab results, which may also correct a value, or withdraw it with NaN."""

    def in_rows(self) -> NDArray[np.void]:
        """The cells that belong to a sample."""
        cells = np.frombuffer(self.cells, CELL)
        return cells[np.frombuffer(self.places, PLACE)["silent"] == 0] if self.places else cells

    def values(self, outputs: int) -> NDArray[np.float64]:
        """A row for each offset, with NaN where the entry has nothing."""
        cells, values = self.in_rows(), np.full((self.stop - self.start, outputs), np.nan)
        values[cells["row"], cells["output"]] = cells["value"]
        return values


def extend(head: Head, start: int, values: NDArray[np.float64]) -> tuple[Head, Entry]:
    """The head after these values, and their entry. NaN fills nothing."""
    assert len(values) <= LONGEST
    rows, outputs = np.nonzero(~np.isnan(values))
    cells = np.empty(len(rows), CELL)
    cells["row"], cells["output"], cells["value"] = rows, outputs, values[rows, outputs]
    number, stop = head.last_late + 1, start + len(values)
    entry = Entry(head.session, number, head.next_offset, head.learning, start, stop, cells.tobytes())
    return head._replace(last_late=number), entry


def revised(head: Head, placed: Placed) -> tuple[Head, list[Entry]]:
    """The head after these lab results, and their entries."""
    entries = []
    for group in np.unique(placed["offset"] // LONGEST):
        own = placed[placed["offset"] // LONGEST == group]
        start, stop = int(own["offset"].min()), int(own["offset"].max()) + 1
        cells, places = np.empty(len(own), CELL), own[["silent", "behind", "previous"]].astype(PLACE)
        cells["row"], cells["output"], cells["value"] = own["offset"] - start, own["output"], own["value"]
        head = head._replace(last_late=head.last_late + 1)
        data = cells.tobytes(), places.tobytes()
        entries.append(Entry(head.session, head.last_late, head.next_offset, head.learning, start, stop, *data))
    return head, entries


_c = late_values.c
_OWN = select(*(_c[name] for name in Entry._fields), _c.checksum).where(_c.session == bindparam("key"))
_AFTER = _OWN.where(_c.number > bindparam("seen"), _c.number <= bindparam("last")).order_by(_c.number)
# Neither bounded nor ordered by number, or a database might walk the whole log in that order.
_TOUCHING = _OWN.where(_c.start > bindparam("earliest"), _c.start < bindparam("end"), _c.stop > bindparam("first"))


def _entries(connection: Connection, query: Executable, head: Head, **values: int) -> list[Entry]:
    entries = []
    for *fields, stored in connection.execute(query, {"key": head.session, **values}).all():
        entries.append(entry := Entry(*fields))
        if checksum(*entry) != stored:
            raise DamagedError(f"The late values between offsets {entry.start} and {entry.stop} are damaged.")
    return entries


def after(connection: Connection, head: Head, seen: int) -> list[Entry]:
    """The next page of the head's entries after a number."""
    if seen >= head.last_late:
        return []
    return _entries(connection, _AFTER.limit(PAGE), head, seen=seen, last=head.last_late)


def _touching(connection: Connection, head: Head, start: int, stop: int) -> list[Entry]:
    found = _entries(connection, _TOUCHING, head, earliest=start - LONGEST, first=start, end=stop)
    return sorted(entry for entry in found if entry.number <= head.last_late)


def in_gaps(connection: Connection, head: Head, start: int, stop: int) -> dict[Silent, float]:
    """The lab results that stand, in the gaps before these samples."""
    found = {}
    for entry in _touching(connection, head, start, stop) if head.last_late else ():
        periods = np.frombuffer(entry.places, PLACE)["silent"]
        for k in np.flatnonzero(periods).tolist():
            row, output, value = np.frombuffer(entry.cells, CELL)[k].item()
            found[Silent(entry.start + row, int(periods[k]), output)] = value
    return {at: value for at, value in found.items() if start <= at.offset < stop and not np.isnan(value)}


def fill(connection: Connection, head: Head, start: int, records: NDArray[np.void]) -> NDArray[np.void]:
    """Samples from `start`, with the late values that had come by this head."""
    if not (head.last_late and len(records)):
        return records
    stop, records = start + len(records), records.copy()
    for entry in _touching(connection, head, start, stop):
        cells = entry.in_rows()
        rows = cells["row"].astype(np.int64) + (entry.start - start)
        inside = (rows >= 0) & (rows < len(records))
        where = rows[inside], cells["output"][inside]
        records["y"][where], records["late"][where] = cells["value"][inside], True
    return records


def prune(connection: Connection, head: Head) -> None:
    """Drops the entries that came before the first stored sample, which no reader and no replay can need."""
    old = (_c.start < head.first_offset) & (_c.next_offset < head.first_offset)
    connection.execute(delete(late_values).where(_c.session == head.session, old))
