"""A file's records in the order of time, however long the file is and whatever its own order."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from livesysid.client.files.signals import Records

PAGE = 2**16
"""Bytes. The merge holds about one page of each chunk that overlaps the others in time."""
BATCH = 2**21
"""Bytes that the merge reads before it gives records out."""


class _Page(NamedTuple):
    t: float
    position: int
    size: int


def in_order(records: Records) -> Records:
    """By time, and then by line."""
    if (records["t"][1:] > records["t"][:-1]).all():
        return records
    return records.take(np.lexsort((records["line"], records["t"])))


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pages: list[_Page] = []
        self.count = 0

    def add(self, records: Records) -> None:
        records, self._kind = in_order(records), records.dtype
        step = max(1, PAGE // records.itemsize)
        for start in range(0, len(records), step):
            page = records[start : start + step]
            self._pages.append(_Page(page["t"][0], self._file.tell(), page.nbytes))
            self._file.write(page.tobytes())
        self.count += len(records)

    def __iter__(self) -> Iterator[Records]:
        """Records of one time come together."""
        pages = sorted(self._pages)
        held: list[bytes] = []
        size = 0
        for page, following in zip(pages, [*(page.t for page in pages[1:]), np.inf], strict=False):
            self._file.seek(page.position)
            held.append(self._file.read(page.size))
            size += page.size
            if (size >= BATCH and following > page.t) or following == np.inf:
                records = in_order(np.frombuffer(b"".join(held), self._kind))
                ready = int(np.searchsorted(records["t"], following))
                held, size = [records[ready:].tobytes()], 0
                yield records[:ready]
