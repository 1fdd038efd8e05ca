"""How a column of text reads as numbers."""

import re
import shlex
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from livesysid.client.files.options import FileError
from livesysid.readings.series import Floats, Whole
from livesysid.schema import limits

MISSING = frozenset(
    {"", "-", "--", "---", "nan", "-nan", "na", "n/a", "null", "none", "unavailable", "unknown"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}

_LETTER = "A-Za-zμΩ°%‰$€£"
_UNIT = rf"[{_LETTER}][{_LETTER}/·]{{0,7}}[23]?| [{_LETTER}][{_LETTER}/·^*0-9.-]{{0,11}}"
SPELLED = {
    mark: r"^'?(?P<before>[(+-]?) ?(?P<money>[$€£]?) ?"
    rf"(?P<digits>(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'’ ][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    rf"(?:[eEdD][+-]?[0-9]+)?)(?P<after>[)-]?)(?P<unit>{_UNIT})?$"
    for mark, group in (".,", ",.")
}
"""Numbers as people write them, under each decimal mark. Polars and `re` both read these patterns."""
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A fraction with three decimals, or a whole number with a thousands mark."""
_PREFIXED = re.compile(r"([nμumhkMG]?)(W|Wh|V|A|VA|var|Pa|bar|g|m|L|l|Hz|J|N|s|Ω)")
_POWERS = {"n": -9, "μ": -6, "u": -6, "m": -3, "": 0, "h": 2, "k": 3, "M": 6, "G": 9}


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").split())


def tidied(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.replace_all("−", "-").str.replace_all(r"\s+", " ")


@lru_cache(maxsize=1_024)
def plain(cell: str) -> str:
    """The text without differences of case, width or spacing."""
    return _tidy(cell).casefold()


def _matches(cell: str) -> dict[str, re.Match[str]]:
    text = _tidy(cell)
    return {mark: match for mark, pattern in SPELLED.items() if (match := re.match(pattern, text))}


@lru_cache(maxsize=4_096)
def is_number(cell: str) -> bool:
    return cell.isdecimal() or bool(_matches(cell)) or plain(cell) in SWITCHES


def shown_mark(cell: str, *, point_is_usual: bool) -> str | None:
    """The decimal mark that this cell proves, if it proves one."""
    matches = _matches(cell)
    if point_is_usual and "." in matches and "." in (digits := matches["."]["digits"]) and _EITHER.fullmatch(digits):
        return "."
    return next(iter(matches)) if len(matches) == 1 else None


def spelled_numbers(cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
    """Each cell's value under this decimal mark, or null, and its unit."""
    digits = pl.col("digits").str.replace_all(rf"[^-+0-9eEdD{mark}]", "").str.replace(",", ".").str.replace("[dD]", "e")
    sign = (pl.col("before") + pl.col("after")).replace_strict({"": 1, "+": 1, "-": -1, "()": -1}, default=None)
    unit = pl.col("money").fill_null("") + pl.col("unit").str.strip_chars().fill_null("")
    parts = tidied(cells).str.extract_groups(SPELLED[mark]).struct.unnest()
    found = parts.select(value=digits.cast(pl.Float64) * sign, unit=unit)
    return found["value"], found["unit"]


def number(cell: str, mark: str) -> float | None:
    value: float | None = spelled_numbers(pl.Series([cell.strip()]), mark)[0].item()
    return value


def _with_points(cells: pl.Series) -> pl.Series:
    """Decimal commas as points. A point that was there must not pass for one."""
    return cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)


def line_of(cell: str, cells: pl.Series, lines: Whole) -> int:
    return int(lines[cells.index_of(cell) or 0])


class NumberColumn:
    """Reads one column, chunk by chunk. Its decimal mark and its unit are settled by the first cells that show them."""

    def __init__(
        self, name: str, *, missing: Iterable[str], mark: str | None, file_mark: str | None, point_is_usual: bool
    ) -> None:
        self.name = name
        self.unit: str | None = None
        """What follows the numbers in their cells."""
        self._mark = mark
        self._file_mark = file_mark
        self._point_is_usual = point_is_usual
        self._markers = MISSING | {plain(marker) for marker in missing}
        # A marker such as -999.9 also matches -999,90.
        readings = ((number(marker, "."), number(marker, ",")) for marker in missing)
        self._marked = [value for both in readings for value in [v for v in both if v is not None][:1]]

    def read(self, cells: pl.Series, lines: Whole) -> Floats:
        """The values, with NaN for those that were not measured."""
        self._mark = self._mark or self._find_mark(cells, lines)
        bare = _with_points(cells) if self._mark == "," else cells
        values = bare.cast(pl.Float64, strict=False).to_numpy(writable=True)
        values[np.isin(values, self._marked)] = np.nan
        odd = ~(np.abs(values) <= limits.MAGNITUDE)
        if not odd.all():
            self._power("", cells[row := int(odd.argmin())], lines[row])
        if odd.any():
            rows = np.flatnonzero(odd)
            values[rows] = self._read_spelled(cells.gather(rows), lines[rows])
        return values

    def _find_mark(self, cells: pl.Series, lines: Whole) -> str | None:
        doubtful = None
        marked = cells.filter(cells.str.contains("[.,]"))
        # The first few cells nearly always show it.
        for part in (marked.head(20), marked):
            for cell in part.unique(maintain_order=True):
                if plain(cell) not in self._markers:
                    if mark := shown_mark(cell, point_is_usual=self._point_is_usual):
                        return mark
                    if doubtful is None and any(_EITHER.match(m["digits"]) for m in _matches(cell).values()):
                        doubtful = cell
        if doubtful and self._file_mark is None:
            raise FileError(
                f"{self._where(doubtful, line_of(doubtful, cells, lines))} is {number(doubtful, '.'):g} with "
                f"--decimal . and {number(doubtful, ','):g} with --decimal , so pass one of them"
            )
        return self._file_mark if doubtful else None

    def _read_spelled(self, cells: pl.Series, lines: Whole) -> Floats:
        """Markers, switches, and numbers with thousands marks, units or unusual signs. Each spelling is read once."""
        kinds = cells.unique(maintain_order=True)
        words = tidied(kinds).str.to_lowercase()
        found, units = spelled_numbers(kinds, self._mark or ".")
        values = found.to_numpy(writable=True)
        absent = words.is_in(self._markers).to_numpy() | np.isin(values, self._marked)
        values[absent] = np.nan
        for unit in units.filter(~np.isnan(values)).unique(maintain_order=True):
            rows = (units == unit).to_numpy() & ~np.isnan(values)
            cell = kinds[int(rows.argmax())]
            power = self._power(unit, cell, line_of(cell, cells, lines))
            values[rows] = values[rows] * 10.0**power if power >= 0 else values[rows] / 10.0**-power
        switches = words.replace_strict(SWITCHES, default=None, return_dtype=pl.Float64).to_numpy()
        values = np.where(np.isnan(values) & ~absent, switches, values)
        if (wrong := ~absent & ~(np.abs(values) <= limits.MAGNITUDE)).any():
            cell = kinds[kind := int(wrong.argmax())]
            raise self._unreadable(cell, line_of(cell, cells, lines), too_large=not np.isnan(values[kind]))
        return cells.replace_strict(kinds, pl.Series(values)).to_numpy()

    def _power(self, unit: str, cell: str, line: int) -> int:
        """The power of ten from this unit to the column's. A dashboard writes 950 W, and then 1.2 kW."""
        if self.unit is None:
            self.unit = unit
        if unit == self.unit or {unit, self.unit} == {"", "%"}:
            return 0
        own, first = _PREFIXED.fullmatch(unit), _PREFIXED.fullmatch(self.unit)
        if own and first and own[2] == first[2]:
            return _POWERS[own[1]] - _POWERS[first[1]]
        raise FileError(
            f"{self._where(cell, line)} has {f'the unit {unit!r}' if unit else 'no unit'}, and other cells have "
            f"{repr(self.unit) if self.unit else 'none'}; correct it, or export the values without formatting"
        )

    def _where(self, cell: str, line: int) -> str:
        return f"line {line}, column {self.name!r}: {cell[:60]!r}"

    def _unreadable(self, cell: str, line: int, *, too_large: bool) -> FileError:
        where, mark = self._where(cell, line), self._mark or "."
        other = "," if mark == "." else "."
        if not too_large and number(cell, other) is not None:
            return FileError(f"{where} does not fit the decimal mark {mark!r}; correct it, or pass --decimal {other}")
        fault = "is too large" if too_large else "is not a number"
        return FileError(f"{where} {fault}; if it means not measured, pass --missing={shlex.quote(cell[:60])}")
