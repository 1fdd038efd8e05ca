"""Stored samples as they now stand, to be learned again: corrected, and without the bad stretches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from livesysid.schema.exclusions import Exclusion
from livesysid.service.store import late, samples
from livesysid.service.store.heads import Head
from livesysid.service.store.late import Silent
from livesysid.service.store.samples import Layout, Samples


class Page(NamedTuple):
    samples: Samples
    silent: dict[Silent, float]
    """Lab results for the gaps before its samples."""


def is_excluded(offsets: NDArray[np.int64], bad: Sequence[Exclusion]) -> NDArray[np.bool_]:
    excluded = np.zeros(len(offsets), bool)
    for stretch in bad:
        excluded |= (offsets >= stretch.start) & (offsets < stretch.stop)
    return excluded


def page(connection: Connection, head: Head, layout: Layout, start: int, stop: int, bad: Sequence[Exclusion]) -> Page:
    """A bad stretch keeps its times, and counts as frozen and not measured."""
    found = samples.read(connection, head, layout, start, min(stop, start + samples.page_length(layout)))
    records, excluded = found.records.copy(), is_excluded(np.arange(found.start, found.stop), bad)
    records["u"][excluded], records["y"][excluded], records["frozen"][excluded] = np.nan, np.nan, True
    silent = late.in_gaps(connection, head, found.start, found.stop)
    kept = {at: value for at, value in sorted(silent.items()) if not excluded[at.offset - found.start]}
    return Page(found._replace(records=records), kept)
