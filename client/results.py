"""Replies whose columns are NumPy arrays, by signal name."""

from dataclasses import dataclass

from livesysid.client.columns import Arrays, to_arrays
from livesysid.schema.forecasts import Path


@dataclass(frozen=True)
class Forecast:
    y: Arrays
    lower: Arrays
    upper: Arrays
    next_offset: int
    """The sample that the first value is for."""
    warming_up: bool
    extrapolating: bool

    @classmethod
    def of(cls, path: Path, next_offset: int, warming_up: bool) -> "Forecast":
        y, lower, upper = to_arrays(path.y), to_arrays(path.lower), to_arrays(path.upper)
        return cls(y, lower, upper, next_offset, warming_up, path.extrapolating)


@dataclass(frozen=True)
class Samples:
    """Stored samples, with NaN for null."""

    start: int
    t: list[float | str | None] | None
    u: Arrays
    y: Arrays
    predicted: Arrays
    restarts: list[int]
    """Offsets that follow a declared break."""

    def __len__(self) -> int:
        return len(next(iter(self.y.values())))
