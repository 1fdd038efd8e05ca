"""The log of samples: binary blocks, and then the head's tail."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, delete, func, insert, select

from livesysid.migrations.checksums import checksum
from livesysid.schema.spec import Spec
from livesysid.service.errors import DamagedError
from livesysid.service.store import late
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
    size, new = samples.records.itemsize, samples.records
    if len(head.records) + new.nbytes <= TAIL_BYTES:
        records, stamps = head.records + new.tobytes(), head.stamps + _lines(samples.stamps)
        if len(records) + len(stamps) <= TAIL_BYTES:
            return head._replace(next_offset=samples.stop, records=records, stamps=stamps), []
    length, sealed = BLOCK_BYTES // size, list[Block]()
    records, stamps, start = head.records, head.stamps, head.tail_start
    while start < samples.stop:
        stop = min(start + length, samples.stop)
        part = slice(max(0, start - samples.start), stop - samples.start)
        sealed.append(
            Block(head.session, start, stop, records + new[part].tobytes(), stamps + _lines(samples.stamps[part]))
        )
        records, stamps, start = b"", "", stop
    return head._replace(next_offset=samples.stop, records=b"", stamps=""), sealed


def stage(connection: Connection, head: Head, some: Sequence[Block]) -> Head:
    """Stores blocks that no reader looks at until an append moves the head past them."""
    connection.execute(insert(blocks), [dict(block._asdict(), checksum=checksum(*block)) for block in some])
    return head._replace(staged=True)


def unstage(connection: Connection, head: Head) -> Head:
    connection.execute(delete(blocks).where(blocks.c.session == head.session, blocks.c.start >= head.tail_start))
    return head._replace(staged=False)


_own = blocks.c.session == bindparam("key")
_holding_start = select(func.max(blocks.c.start)).where(_own, blocks.c.start <= bindparam("first")).correlate(None)
_SPAN = (
    select(blocks)
    .where(_own, blocks.c.start >= _holding_start.scalar_subquery(), blocks.c.start < bindparam("end"))
    .order_by(blocks.c.start)
)


def _damaged(start: int, stop: int) -> DamagedError:
    return DamagedError(f"The stored samples between offsets {start} and {stop} are damaged.")


def _is_whole(block: Block, layout: Layout) -> bool:
    return block.stamps.count("\n") == block.stop - block.start == len(block.records) / layout.itemsize


def _tail(head: Head) -> Block:
    return Block(head.session, head.tail_start, head.next_offset, head.records, head.stamps)


def check_tail(head: Head, layout: Layout) -> None:
    if head.torn or not _is_whole(_tail(head), layout):
        raise DamagedError(
            f"This session's newest samples, up to offset {head.next_offset}, are damaged, so it takes no more. Its "
            "older samples and its snapshots can still be downloaded. Restore the database from a backup, or delete "
            "the session."
        )


def _blocks(connection: Connection, head: Head, layout: Layout, start: int, stop: int) -> list[Block]:
    """Those that hold the offsets. The tail counts as the last."""
    # A torn tail does not tell where it begins.
    found, end = [], stop if head.torn else min(stop, head.tail_start)
    if start < end:
        for *fields, stored in connection.execute(_SPAN, {"key": head.session, "first": start, "end": end}).all():
            block = Block(*fields)
            if block.stop > start:
                if checksum(*block) != stored or not _is_whole(block, layout):
                    raise _damaged(block.start, block.stop)
                found.append(block)
    if stop > (found[-1].stop if found else start) and (head.torn or stop > head.tail_start):
        check_tail(head, layout)
        found.append(_tail(head))
    return found


def as_posted(connection: Connection, head: Head, layout: Layout, start: int, stop: int) -> Samples:
    """The offsets from `start` up to `stop`, or as many of them as the head has, without their late values."""
    start = min(max(start, head.first_offset), head.next_offset)
    stop = min(stop, head.next_offset)
    if stop <= start:
        return Samples(start, np.empty(0, layout), [])
    found = _blocks(connection, head, layout, start, stop)
    records = b"".join(block.records for block in found)
    stamps = "".join(block.stamps for block in found).splitlines()
    if not (found and found[0].start <= start and stop <= found[-1].stop == found[0].start + len(stamps)):
        raise _damaged(start, stop)
    wanted = slice(start - found[0].start, stop - found[0].start)
    return Samples(start, np.frombuffer(records, layout)[wanted], stamps[wanted])


def read(connection: Connection, head: Head, layout: Layout, start: int, stop: int) -> Samples:
    """The same, with them."""
    found = as_posted(connection, head, layout, start, stop)
    return found._replace(records=late.fill(connection, head, found.start, found.records))


def prune(connection: Connection, head: Head, before: int) -> Head:
    """Drops the samples before an offset. A block goes once all of it may."""
    old = (blocks.c.session == head.session) & (blocks.c.start < before) & (blocks.c.stop <= before)
    connection.execute(delete(blocks).where(old))
    head = head._replace(first_offset=max(head.first_offset, before))
    late.prune(connection, head)
    return head
