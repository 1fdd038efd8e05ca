"""How a column of text reads as numbers."""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from livesysid.client.files.options import FileError
from livesysid.schema import limits

MISSING = frozenset(
    {"", "-", "--", "---", "nan", "-nan", "na", "n/a", "null", "none"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}

_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailing>.+)-|(?P<sign>[+-]?)\s*(?P<digits>.+?)\s*%?", re.DOTALL)
_BARE = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A fraction with three decimals, or a whole number with a thousands mark."""
_UNSIGNED = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[ed][+-]?\d+)?", re.ASCII
    )
    for mark, group in (".,", ",.")
}


@lru_cache(maxsize=1_024)
def plain(cell: str) -> str:
    """The text without differences of case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").casefold().split())


def _split(cell: str) -> tuple[float, str]:
    """The sign, and the rest."""
    match = _SIGNED.fullmatch(plain(cell))
    if match is None:
        return 1, ""
    if negative := match["bracketed"] or match["trailing"]:
        return -1, negative
    return -1 if match["sign"] == "-" else 1, match["digits"]


def number(cell: str, mark: str) -> float | None:
    """The cell's value under this decimal mark, if it has one."""
    sign, digits = _split(cell)
    if not _UNSIGNED[mark].fullmatch(digits):
        return SWITCHES.get(plain(cell))
    return sign * float(re.sub(rf"[^-+0-9ed{mark}]", "", digits).replace(mark, ".").replace("d", "e"))


def is_number(cell: str) -> bool:
    return bool(_BARE.fullmatch(cell)) or number(cell, ".") is not None or number(cell, ",") is not None


def shown_mark(cell: str, *, point_is_usual: bool) -> str | None:
    """The decimal mark that this cell proves, if it proves one."""
    digits = _split(cell)[1]
    if point_is_usual and "." in digits and _EITHER.fullmatch(digits):
        return "."
    marks = [mark for mark, pattern in _UNSIGNED.items() if pattern.fullmatch(digits)]
    return marks[0] if len(marks) == 1 else None


class NumberColumn:
    """Reads one column, chunk by chunk. Its decimal mark is settled by the first cell that needs one."""

    def __init__(
        self, name: str, *, missing: Iterable[str], mark: str | None, file_mark: str | None, point_is_usual: bool
    ) -> None:
        self.name = name
        self._mark = mark
        self._file_mark = file_mark
        self._point_is_usual = point_is_usual
        self._markers = MISSING | {plain(marker) for marker in missing}
        # A marker such as -999.9 also matches -999,90.
        readings = ((number(marker, "."), number(marker, ",")) for marker in missing)
        self._marked = [value for both in readings for value in [v for v in both if v is not None][:1]]
        self._spellings = {"": "nan"}

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        """The values, with NaN for those that were not measured."""
        text = "\n".join(cells)
        if self._mark is None and ("." in text or "," in text):
            self._mark = self._find_mark(cells, lines)
        values = self._read_plain(cells, text)
        if values is None:
            values = np.array([self._read_cell(cell, line) for cell, line in zip(cells, lines, strict=True)])
        values[np.isin(values, self._marked)] = np.nan
        for row in np.flatnonzero(np.abs(values) > limits.MAGNITUDE).tolist():
            values[row] = self._read_cell(cells[row], lines[row])
        return values

    def _find_mark(self, cells: Sequence[str], lines: Sequence[int]) -> str | None:
        doubtful = None
        for cell, line in zip(cells, lines, strict=True):
            if ("." in cell or "," in cell) and plain(cell) not in self._markers:
                if mark := shown_mark(cell, point_is_usual=self._point_is_usual):
                    return mark
                if doubtful is None and is_number(cell):
                    doubtful = line, cell.strip()
        if doubtful and self._file_mark is None:
            line, cell = doubtful
            raise FileError(
                f"line {line}, column {self.name!r}: {cell!r} is {number(cell, '.'):g} with --decimal . "
                f"and {number(cell, ','):g} with --decimal , so pass one of them"
            )
        return self._file_mark if doubtful else None

    def _read_plain(self, cells: Sequence[str], text: str) -> NDArray[np.float64] | None:
        """The quick way, for chunks that hold only bare numbers and markers that were met before."""
        if "_" in text or text.count("\n") >= len(cells) or (self._mark == "," and "." in text):
            return None
        if self._mark == ",":
            cells = text.replace(",", ".").split("\n")
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
        with suppress(ValueError):
            return np.fromiter(map(float, map(self._spellings.get, cells, cells)), np.float64, len(cells))
        return None

    def _read_cell(self, cell: str, line: int) -> float:
        if (known := self._spellings.get(cell)) is not None:
            return float(known)
        if plain(cell) in self._markers:
            if len(self._spellings) < 100:
                self._spellings[cell] = "nan"
            return math.nan
        mark = self._mark or "."
        value = number(cell, mark)
        if value is not None and abs(value) <= limits.MAGNITUDE:
            return value
        where = f"line {line}, column {self.name!r}: {cell.strip()[:60]!r}"
        if value is None and is_number(cell):
            other = "," if mark == "." else "."
            raise FileError(f"{where} does not fit the decimal mark {mark!r}; correct it, or pass --decimal {other}")
        fault = "is not a number" if value is None else "is too large"
        raise FileError(f"{where} {fault}; if it means not measured, pass --missing={shlex.quote(cell.strip()[:60])}")
