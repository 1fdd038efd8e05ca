"""A model from what is stored: a snapshot, and a replay of the samples after it."""

import logging
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from livesysid.core import Identifier, InputError
from livesysid.service.errors import DamagedError
from livesysid.service.store import samples, sessions, snapshots
from livesysid.service.store.heads import Head
from livesysid.service.store.samples import Records

log = logging.getLogger(__name__)


class Start(NamedTuple):
    model: Identifier
    exact: bool
    """No change lies between this model and the head, so a replay gives the very state that was lost."""
    damaged: int
    """How many newer snapshots could not be read."""


def runs(records: Records) -> list[Records]:
    """Splits stored samples into stretches that one call of `learn` can take."""
    frozen, timed = records["frozen"], ~np.isnan(records["t"])
    cuts = np.flatnonzero(records["restart"][1:] | (frozen[1:] != frozen[:-1]) | (timed[1:] != timed[:-1])) + 1
    return [records[start:stop] for start, stop in pairwise([0, *cuts, len(records)]) if start < stop]


def learn_run(model: Identifier, run: Records, restart: bool = False) -> None:
    # Fields of packed records are unaligned, and the kernels are compiled for aligned arrays.
    t = None if np.isnan(run["t"][0]) else run["t"].copy()
    model.learn(run["u"].copy(), run["y"].copy(), t, restart or bool(run["restart"][0]))


def replay(connection: Connection, head: Head, model: Identifier) -> None:
    layout = samples.layout_of(model.spec)
    while (start := model.next_offset) < head.next_offset:
        for run in runs(samples.read(connection, head, layout, start, start + samples.page_length(layout)).records):
            model.learning = not run["frozen"][0]
            learn_run(model, run)
    model.learning = head.learning


def decode(stored: snapshots.Stored) -> Identifier:
    try:
        model = Identifier.from_bytes(stored.data)
    except (InputError, TypeError, OSError) as error:
        raise DamagedError(f"Snapshot {stored.id} is damaged.") from error
    if model.next_offset != stored.next_offset:
        raise DamagedError(f"Snapshot {stored.id} is damaged.")
    return model


def find_start(connection: Connection, id: str, head: Head) -> Start:
    """The newest model that can be read and that the log carries on from."""
    damaged = 0
    for stored in snapshots.newest_first(connection, head):
        if stored.next_offset >= head.first_offset:
            try:
                return Start(decode(stored), stored.epoch == head.epoch, damaged)
            except DamagedError:
                log.error("A snapshot is damaged", extra={"session": id, "snapshot": stored.id})
                damaged += 1
    if head.first_offset:
        raise DamagedError(
            "This session's snapshots are damaged, and its first samples are not stored. Its samples and any saved "
            "snapshots can still be downloaded. Restore the database from a backup, or delete the session."
        )
    return Start(Identifier.from_spec(sessions.resolved_spec(connection, head)), head.epoch == 0, damaged)
