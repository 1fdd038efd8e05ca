"""Which readings a historian's quality column calls good."""

import re
import shlex

import polars as pl

from livesysid.client.files.numbers import line_of, plain
from livesysid.client.files.options import FileError, FileOptions
from livesysid.readings.series import Mask, Whole

_GOOD = re.compile(r"good.*|ok|valid|true|gut")
_BAD = re.compile(r"(bad|uncertain|questionable|doubtful|invalid|false|schlecht).*")
_CLASSIC_GOOD = {str(code) for code in range(192, 220)}
"""OPC DA's codes. Other numbers prove nothing: 0 is bad there, and good in OPC UA."""


class Quality:
    def __init__(self, name: str, options: FileOptions) -> None:
        self._name = name
        self._given = {plain(code) for code in options.good}
        self._seen: dict[str, int] = {}
        """Each code's first line."""

    def _is_good(self, code: str) -> bool:
        return code in self._given if self._given else bool(_GOOD.fullmatch(code)) or code in _CLASSIC_GOOD

    def bad(self, cells: pl.Series, lines: Whole) -> Mask:
        """An empty cell says nothing against its reading, and neither does a code that all of them have."""
        codes = {cell: plain(cell) for cell in cells.unique(maintain_order=True) if cell}
        alone = [code for code in self._seen if not _BAD.fullmatch(code) and not self._is_good(code)]
        undecided = bool(alone) and not (self._given or any(map(self._is_good, self._seen)))
        for cell, code in codes.items():
            if code not in self._seen and len(self._seen) < 100:
                self._seen[code] = line_of(cell, cells, lines)
        known = not undecided and bool(self._given or any(map(self._is_good, [*self._seen, *codes.values()])))
        unknown = [code for code in self._seen if not _BAD.fullmatch(code)]
        if not known and len(unknown) > 1:
            raise FileError(
                f"line {self._seen[unknown[1]]}, column {self._name!r}: the qualities include {unknown[:5]}; say which "
                f"are good, as in --good={shlex.quote(unknown[0])}, or pass --quality-column none"
            )
        bad = [cell for cell, code in codes.items() if (not self._is_good(code) if known else _BAD.fullmatch(code))]
        return cells.is_in(bad).to_numpy()
