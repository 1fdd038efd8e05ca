"""The log of samples: binary blocks, and then the head's tail."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, delete, func, select, update

from livesysid.schema.spec import Spec
from livesysid.service.errors import DamagedError
from livesysid.service.store.heads import Head
from livesysid.service.store.tables import blocks

Records = NDArray[np.void]
Layout = np.dtype[np.void]

TAIL_BYTES = 1800
"""An append rewrites the tail, so it stays under the size at which Postgres moves a row's values elsewhere."""
BLOCK_BYTES = 128 * 1024
PAGE_BYTES = 512 * 1024
"""How much a long read takes at a time."""


class Samples(NamedTuple):
    start: int
    records: Records
    stamps: list[str]
    """Each sample's time as it was written, if it came in ISO 8601, or else empty."""

    @property
    def stop(self) -> int:
        return self.start + len(self.records)


class Block(NamedTuple):
    session: int
    start: int
    stop: int
    records: bytes
    stamps: str
    """One line a sample."""


@lru_cache(maxsize=256)
def _layout(inputs: int, outputs: int) -> Layout:
    return np.dtype(
        [
            ("u", "<f8", (inputs,)),
            ("y", "<f8", (outputs,)),
            ("predicted", "<f8", (outputs,)),
            ("t", "<f8"),
            ("late", "?", (outputs,)),
            ("restart", "?"),
            ("frozen", "?"),
        ]
    )


def layout_of(spec: Spec) -> Layout:
    """One stored sample. NaN stands for null, and `late` marks outputs that were null when it was posted."""
    return _layout(len(spec.inputs), len(spec.outputs))


def page_length(layout: Layout) -> int:
    return PAGE_BYTES // layout.itemsize


def _lines(stamps: list[str]) -> str:
    return "\n".join(stamps) + "\n"


def extend(head: Head, samples: Samples) -> tuple[Head, list[Block]]:
    """The head after these samples, and the blocks that they complete."""
    records, stamps = head.records + samples.records.tobytes(), head.stamps + _lines(samples.stamps)
    if len(records) + len(stamps) <= TAIL_BYTES:
        return head._replace(next_offset=samples.stop, records=records, stamps=stamps), []
    size, lines = samples.records.itemsize, head.stamps.splitlines() + samples.stamps
    length, first, sealed = BLOCK_BYTES // size, head.tail_start, []
    for i in range(0, len(lines), length):
        part = lines[i : i + length]
        start = first + i
        sealed.append(Block(head.session, start, start + len(part), records[i * size :][: length * size], _lines(part)))
    return head._replace(next_offset=samples.stop, records=b"", stamps=""), sealed


_own = blocks.c.session == bindparam("key")
_holding_start = select(func.max(blocks.c.start)).where(_own, blocks.c.start <= bindparam("first")).correlate(None)
_SPAN = (
    select(blocks)
    .where(_own, blocks.c.start >= _holding_start.scalar_subquery(), blocks.c.start < bindparam("end"))
    .order_by(blocks.c.start)
)


def _blocks(connection: Connection, head: Head, start: int, stop: int) -> list[Block]:
    """Those that hold the offsets. The tail counts as the last."""
    found, tail_start = [], head.tail_start
    if start < tail_start:
        rows = connection.execute(_SPAN, {"key": head.session, "first": start, "end": min(stop, tail_start)}).all()
        found = [Block(*row) for row in rows]
    if stop > tail_start:
        found.append(Block(head.session, tail_start, head.next_offset, head.records, head.stamps))
    return found


def read(connection: Connection, head: Head, layout: Layout, start: int, stop: int) -> Samples:
    """The offsets from `start` up to `stop`, or as many of them as the head has."""
    start = min(max(start, head.first_offset), head.next_offset)
    stop = min(stop, head.next_offset)
    if stop <= start:
        return Samples(start, np.empty(0, layout), [])
    found = _blocks(connection, head, start, stop)
    records = b"".join(block.records for block in found)
    stamps = "".join(block.stamps for block in found).splitlines()
    whole = found and found[0].start <= start and found[-1].stop >= stop
    if not (whole and len(stamps) == found[-1].stop - found[0].start == len(records) / layout.itemsize):
        raise DamagedError(f"The stored samples between offsets {start} and {stop} are damaged.")
    wanted = slice(start - found[0].start, stop - found[0].start)
    return Samples(start, np.frombuffer(records, layout)[wanted], stamps[wanted])


def overwrite(connection: Connection, head: Head, samples: Samples) -> Head:
    """Replaces stored records, and returns the head with its tail as it should now be."""
    for block in _blocks(connection, head, samples.start, samples.stop):
        start, stop = max(block.start, samples.start), min(block.stop, samples.stop)
        records = np.frombuffer(block.records, samples.records.dtype).copy()
        records[start - block.start : stop - block.start] = samples.records[
            start - samples.start : stop - samples.start
        ]
        if block.start == head.tail_start:
            head = head._replace(records=records.tobytes())
        else:
            this = (blocks.c.session == head.session) & (blocks.c.start == block.start)
            connection.execute(update(blocks).where(this).values(records=records.tobytes()))
    return head


def prune(connection: Connection, head: Head, before: int) -> Head:
    """Drops the samples before an offset. A block goes once all of it may."""
    old = (blocks.c.session == head.session) & (blocks.c.start < before) & (blocks.c.stop <= before)
    connection.execute(delete(blocks).where(old))
    return head._replace(first_offset=max(head.first_offset, before))
