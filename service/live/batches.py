"""Between a message's named columns and the stored records."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from livesysid.core import Identifier, InputError
from livesysid.schema.samples import Batch

Floats = NDArray[np.float64]
STAMP_LENGTH = 40


class Table(NamedTuple):
    """A batch, checked against its session's signals."""

    u: Floats
    y: Floats
    t: Floats | None
    stamps: list[str]
    restart: bool

    def after(self, rows: int) -> "Table":
        t = None if self.t is None else self.t[rows:]
        return Table(self.u[rows:], self.y[rows:], t, self.stamps[rows:], restart=False)


def _seconds(time: float | str, row: int) -> float:
    if not isinstance(time, str):
        return time
    try:
        # `fromisoformat` takes any character between the date and the time.
        if len(time) <= STAMP_LENGTH and not time.strip("0123456789-+:.,TtWZ "):
            moment = datetime.fromisoformat(time)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        pass
    raise InputError("t", "must be seconds, or ISO 8601 such as 2026-03-01T12:00:00Z", row)


def as_table(model: Identifier, batch: Batch) -> Table:
    u, y = model.table(batch.u, batch.y)
    if not len(y):
        raise InputError("y", "holds no sample")
    if batch.t is None:
        return Table(u, y, None, [""] * len(y), batch.restart)
    if len(batch.t) != len(y):
        raise InputError("t", f"has {len(batch.t)} values, where {len(y)} are needed")
    t = np.array([_seconds(time, row) for row, time in enumerate(batch.t)])
    return Table(u, y, t, [time if isinstance(time, str) else "" for time in batch.t], batch.restart)


def by_name(names: list[str], array: Floats) -> dict[str, Any]:
    """Columns for a message. They stay arrays until `replies` writes them, with null for NaN."""
    return dict(zip(names, array.T, strict=True))
