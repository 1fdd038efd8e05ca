"""How a column of text reads as times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from livesysid.client.files.numbers import NumberColumn, is_number, plain
from livesysid.client.files.options import FileError, FileOptions

DAY = 86_400
UNITS = {"ms": 0.001, "s": 1, "min": 60, "h": 3_600, "d": DAY}
EXCEL_EPOCH = 25_569
"""1970-01-01 as a spreadsheet's day number."""

_EPOCH = datetime(1970, 1, 1)
_UNIT_IN_NAME = re.compile(r"(?:^|[\W_])(?:(ms|msec|millis\w*)|(mins?|minutes?)|(h|hrs?|hours?)|(d|days?))\W*$")
_COMPACT_DATE = re.compile(r"(19[89]|20[0-5])\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?")
_STAMP = re.compile(r"\s*(.*?\d)(?:[\s,T_]+(\d{1,2}[:.]\d\d.*))?\s*", re.DOTALL)
_CLOCK = re.compile(
    r"(?:(\d+) days?,? )?(\d+)[:.]([0-5]\d)(?:[:.]([0-5]\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?"
)
_DATE_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%Y %m %d", "%y %m %d", "%Y%m%d"),
}
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")


@lru_cache(maxsize=4_096)
def _days(text: str, order: str) -> int | None:
    """Days since 1970, if the text is a date in this order."""
    words = " ".join(re.findall(r"[^\W_]+", text))
    if re.fullmatch(r"\d{4}(\D.*|\d{4})", text):
        order = "ymd"
    for form in _DATE_FORMATS[order] + _NAMED_MONTHS:
        with suppress(ValueError):
            return (datetime.strptime(words, form) - _EPOCH).days
    return None


@lru_cache(maxsize=100_000)
def _clock(text: str) -> tuple[float, int | None] | None:
    """Seconds since midnight, and the zone's offset if the text gives one."""
    match = _CLOCK.fullmatch(text.strip().lower())
    if match is None:
        return None
    days, hours, minutes, seconds, half, utc, sign, zone_hours, zone_minutes = match.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    since = int(days or 0) * DAY + hour * 3_600 + int(minutes) * 60 + float((seconds or "0").replace(",", "."))
    if sign:
        return since, int(sign + "1") * (int(zone_hours) * 3_600 + int(zone_minutes or 0) * 60)
    return since, 0 if utc else None


def _split_stamps(cells: Sequence[str]) -> tuple[list[str], list[tuple[float, int | None] | None]]:
    """Each cell's date, as text, and its clock."""
    dates, clocks = [], []
    day, prefix = "", None
    for cell in cells:
        # Most rows have the date of the row before, and then need no pattern.
        if prefix and cell.startswith(prefix):
            clock = cell[len(prefix) :]
        elif len(cell) < 100 and (match := _STAMP.fullmatch(cell)):
            day, clock = match.groups("0:00")
            prefix = match[2] and cell[: match.start(2)]
        else:
            clock = ""
        dates.append(day)
        clocks.append(_clock(clock))
    return dates, clocks


class TimeColumn:
    """Reads one time column, chunk by chunk, as seconds. Dates count from 1970, and are UTC unless told otherwise."""

    def __init__(self, numbers: NumberColumn, options: FileOptions) -> None:
        self.name = numbers.name
        self.dated = False
        """The column holds dates, and not only elapsed time."""
        self._numbers = numbers
        self._options = options
        self._kind: str | None = None
        self._unit: str | None = options.time_unit
        self._orders: list[str] = [options.date_order] if options.date_order else list(_DATE_FORMATS)
        self._last = -np.inf
        self._midnights = 0
        try:
            self._zone = ZoneInfo(options.time_zone) if options.time_zone else None
        except (KeyError, ValueError, OSError):
            raise FileError(f"--time-zone {options.time_zone} is not a zone's name, such as Europe/Berlin") from None

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        if self._kind is None:
            first = cells[0].strip()
            if self._options.time_format:
                self._kind = "date"
            else:
                self._kind = "number" if is_number(first) else "clock" if ":" in first and _clock(first) else "date"
            self.dated = self._kind == "date" or self._unit == "excel"
        if self._kind == "number":
            return self._read_numbers(cells, lines)
        if self._kind == "clock":
            return self._read_clocks(cells, lines)
        return self._read_dates(cells, lines)

    def _unreadable(self, cell: str, line: int) -> FileError:
        return FileError(
            f"line {line}, column {self.name!r}: {cell.strip()[:60]!r} does not read as a time; correct it, "
            "or give its form with --time-format, such as '%d/%m/%Y %H:%M'"
        )

    def _read_numbers(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        try:
            values = self._numbers.read(cells, lines)
        except FileError:
            if all(map(is_number, cells)):
                raise
            values = np.array([0 if is_number(cell) else np.nan for cell in cells])
        if np.isnan(values).any():
            raise self._unreadable(cells[row := int(np.isnan(values).argmax())], lines[row])
        if self._unit is None:
            named = _UNIT_IN_NAME.search(plain(self.name))
            self._unit = ("ms", "min", "h", "d")[named.lastindex - 1] if named and named.lastindex else "s"
            where = f"line {lines[0]}, column {self.name!r}: {cells[0].strip()!r}"
            step = np.median(np.diff(values)) if len(values) > 1 else 0
            if not named and 30_000 < values[0] < 60_000 and (step < 1 or "date" in plain(self.name)):
                raise FileError(f"{where} may be a spreadsheet's date; pass --time-unit excel, or --time-unit s")
            if not named and _COMPACT_DATE.fullmatch(first := cells[0].strip()):
                form = "%Y%m%d%H%M%S"[: len(first) - 2]
                raise FileError(f"{where} may be a date; pass --time-format {form}, or --time-unit s")
            if not named and values[0] > 1e11:
                raise FileError(f"{where} is too large for seconds; pass --time-unit ms, or --time-format")
        if self._unit == "excel":
            # A day number resolves about a microsecond, and spreadsheets show milliseconds.
            return self._in_zone(np.round((values - EXCEL_EPOCH) * DAY, 3))
        return values * UNITS[self._unit]

    def _read_clocks(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        seconds = []
        for cell, line in zip(cells, lines, strict=True):
            if (clock := _clock(cell)) is None:
                raise self._unreadable(cell, line)
            self._midnights += clock[0] < self._last - DAY / 2
            self._last = clock[0]
            seconds.append(clock[0] + self._midnights * DAY)
        return np.array(seconds)

    def _read_dates(self, cells: Sequence[str], lines: Sequence[int]) -> NDArray[np.float64]:
        if form := self._options.time_format:
            return self._from_stamps([self._parse(cell, line, form) for cell, line in zip(cells, lines, strict=True)])
        with suppress(ValueError, TypeError):
            # ISO 8601 would read 18.30 as a fraction of an hour.
            if ":" in cells[0]:
                return self._from_stamps(list(map(datetime.fromisoformat, cells)))
        dates, clocks = _split_stamps(cells)
        read = [clock for clock in clocks if clock is not None]
        if len(read) < len(clocks):
            raise self._unreadable(cells[row := clocks.index(None)], lines[row])
        days = self._read_days(dates, cells, lines)
        local: NDArray[np.float64] = np.array([days[text] for text in dates]) * float(DAY) + [
            clock[0] for clock in read
        ]
        if read[0][1] is None:
            return self._in_zone(local)
        return local - np.array([clock[1] or 0 for clock in read], np.float64)

    def _read_days(self, dates: list[str], cells: Sequence[str], lines: Sequence[int]) -> dict[str, int]:
        """Each date's day, in the one order of day, month and year that fits them all."""
        distinct = dict.fromkeys(dates)
        for text in distinct:
            # With dots, the day comes first everywhere.
            dotted = text.count(".") == 2 and "dmy" in self._orders
            self._orders = [o for o in (["dmy"] if dotted else self._orders) if _days(text, o) is not None]
            if not self._orders:
                raise self._unreadable(cells[row := dates.index(text)], lines[row])
        for text in distinct:
            readings = {_days(text, order) or 0: order for order in reversed(self._orders)}
            if len(readings) > 1:
                choices = " and ".join(
                    f"{date(1970, 1, 1) + timedelta(day)} with --date-order {order}"
                    for day, order in reversed(readings.items())
                )
                raise FileError(f"line {lines[dates.index(text)]}, column {self.name!r}: {text!r} is {choices}")
        return {text: _days(text, self._orders[0]) or 0 for text in distinct}

    def _parse(self, cell: str, line: int, form: str) -> datetime:
        try:
            return datetime.strptime(cell.strip(), form)
        except (ValueError, re.error):
            raise self._unreadable(cell, line) from None

    def _from_stamps(self, stamps: list[datetime]) -> NDArray[np.float64]:
        epoch = _EPOCH.replace(tzinfo=UTC) if stamps[0].tzinfo else _EPOCH
        seconds = np.array([(stamp - epoch).total_seconds() for stamp in stamps])
        return seconds if stamps[0].tzinfo else self._in_zone(seconds)

    def _in_zone(self, local: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._zone is None:
            return local
        seconds = []
        for value in local.tolist():
            stamp = (_EPOCH + timedelta(seconds=value)).replace(tzinfo=self._zone)
            # The hour that repeats in autumn: its second round is the one that would otherwise go back.
            self._last = (stamp if stamp.timestamp() > self._last else stamp.replace(fold=1)).timestamp()
            seconds.append(self._last)
        return np.array(seconds)
