"""A model from what is stored: a snapshot, and a replay of the samples and late values after it.

No transaction is open while a model is decoded or learns, so a query's deadline counts the database's time alone.
"""

import logging
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError, TooNewError
from livesysid.service.errors import DamagedError, NewerReleaseError
from livesysid.service.live.batches import Floats
from livesysid.service.store import heads, late, samples, sessions, snapshots
from livesysid.service.store.database import Database
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Layout, Records

log = logging.getLogger(__name__)

RELEARNED = 2_000_000
"""The most samples that a request waits for. Older ones would be a few blocks of the process model's memory."""


class Start(NamedTuple):
    model: Identifier
    last_late: int
    """The newest entry of late values that the model holds."""
    created: float
    exact: bool
    """No change lies between this model and the head, so a replay gives the very state that was lost."""
    damaged: int
    """How many newer snapshots could not be read."""


def runs(records: Records) -> list[Records]:
    """Splits stored samples into stretches that one call of `learn` can take."""
    frozen, timed = records["frozen"], ~np.isnan(records["t"])
    cuts = np.flatnonzero(records["restart"][1:] | (frozen[1:] != frozen[:-1]) | (timed[1:] != timed[:-1])) + 1
    return [records[start:stop] for start, stop in pairwise([0, *cuts, len(records)]) if start < stop]


def learn_run(model: Identifier, run: Records, restart: bool = False) -> Floats:
    # Fields of packed records are unaligned, and the kernels are compiled for aligned arrays.
    t = None if np.isnan(run["t"][0]) else run["t"].copy()
    try:
        return model.learn(run["u"].copy(), run["y"].copy(), t, restart or bool(run["restart"][0]))
    except InputError as error:
        raise DamagedError("Some stored samples are damaged: they hold what no request could have sent.") from error


def learn_late(model: Identifier, entry: late.Entry) -> None:
    model.learning = entry.learning
    try:
        if entry.places:
            cells, places = np.frombuffer(entry.cells, late.CELL), np.frombuffer(entry.places, late.PLACE)
            learned = places["behind"] != late.NOT_LEARNED
            cells, places = cells[learned], places[learned]
            model.revise(places["behind"], cells["output"], cells["value"], places["previous"])
        else:
            model.measure(entry.start, entry.values(len(model.spec.outputs)))
    except InputError as error:
        raise DamagedError(f"The late values from offset {entry.start} do not fit their samples.") from error


def learn_all(model: Identifier, records: Records, predicted: Floats | None = None) -> None:
    """`predicted` is filled in."""
    done = 0
    for run in runs(records):
        model.learning = not run["frozen"][0]
        found, done = learn_run(model, run), done + len(run)
        if predicted is not None:
            predicted[done - len(run) : done] = found


def _page(
    connection: Connection, head: Head, layout: Layout, start: int, last_late: int
) -> tuple[Records, list[late.Entry]]:
    """The next samples as they were posted, and every entry of late values that came among them."""
    heads.check_unpruned(connection, head)
    entries, stop = late.after(connection, head, last_late), start + samples.page_length(layout)
    expected = range(last_late + 1, min(last_late + late.PAGE, head.last_late) + 1)
    if [entry.number for entry in entries] != list(expected) or (entries and entries[0].next_offset < start):
        raise DamagedError("Some of this session's late values are missing.")
    if entries and entries[-1].number < head.last_late:
        stop = min(stop, entries[-1].next_offset)
    found = samples.as_posted(connection, head, layout, start, stop)
    return found.records, [entry for entry in entries if entry.next_offset <= found.stop]


def replay(database: Database, head: Head, model: Identifier, last_late: int) -> None:
    layout = samples.layout_of(model.spec)
    # An append rewrites the tail under a new checksum, so it must never begin from a damaged one.
    samples.check_tail(head, layout)
    while (start := model.next_offset) < head.next_offset or last_late < head.last_late:
        records, entries = database.reading(_page, head, layout, start, last_late)
        if not (len(records) or entries):
            raise DamagedError("This session's late values came after samples that are missing.")
        for entry in entries:
            learn_all(model, records[model.next_offset - start : entry.next_offset - start])
            learn_late(model, entry)
            last_late = entry.number
        learn_all(model, records[model.next_offset - start :])
    model.learning = head.learning


def relearn(database: Database, head: Head, model: Identifier) -> Identifier:
    """Takes a new model through the newest stored samples, with their late values in place."""
    layout, start = samples.layout_of(model.spec), max(head.first_offset, head.next_offset - RELEARNED)
    while start < head.next_offset:
        page = database.reading(samples.read, head, layout, start, start + samples.page_length(layout))
        learn_all(model, page.records)
        start = page.stop
    return model


def decode(stored: snapshots.Stored) -> Identifier:
    damaged = DamagedError(f"Snapshot {stored.id} is damaged.")
    if stored.checksum != stored.due_checksum:
        raise damaged
    try:
        model = Identifier.from_bytes(stored.data)
    except TooNewError as error:
        # Falling back on an older one would overwrite what the newer release has learned.
        raise NewerReleaseError(f"Snapshot {stored.id} has version {error.version}, from a newer release.") from None
    except MemoryError:
        raise
    except Exception as error:
        # Damage from before there were checksums passes them, and a broken archive can raise almost anything.
        raise damaged from error
    if model.next_offset != stored.next_offset:
        raise damaged
    return model


def find_start(database: Database, id: str, head: Head) -> Start:
    """The newest model that can be read and that the log carries on from."""
    damaged, before = 0, head.last_snapshot + 1
    while before > 1 and (stored := database.reading(snapshots.start_before, head, before)):
        try:
            return Start(decode(stored), stored.last_late, stored.created, stored.epoch == head.epoch, damaged)
        except DamagedError:
            log.error("A snapshot is damaged", extra={"session": id, "snapshot": stored.id})
            damaged, before = damaged + 1, stored.id
    if head.first_offset:
        raise DamagedError(
            "This session's snapshots are damaged, and its first samples are not stored. Its samples and any saved "
            "snapshots can still be downloaded. Restore the database from a backup, or delete the session."
        )
    model = Identifier.from_spec(database.reading(sessions.resolved_spec, head))
    return Start(model, 0, time.time(), head.epoch == 0, damaged)
