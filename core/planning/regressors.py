"""The notation for regressors.

`y@2` is y(k − 2), `y@2:change` is y(k − 2) − y(k − 3), and `y@2:error` is what a network missed y(k − 2) by.
"""

import re
from typing import NamedTuple

Lags = dict[str, list[int]]
_NOTATION = re.compile(r"(.+)@([0-9]+)(?::(change|error))?")


class Regressor(NamedTuple):
    signal: str
    lag: int
    kind: str = ""
    """`change` or `error`. A `dafm` adds `mean`, which users cannot write."""

    def __str__(self) -> str:
        if self.kind == "mean":
            return f"mean({self.signal})"
        return f"{self.signal}@{self.lag}" + (f":{self.kind}" if self.kind else "")

    @property
    def lags(self) -> range:
        """The samples that it reads."""
        return range(self.lag, self.lag + 1 + (self.kind == "change"))


def parse(source: str, signals: list[str]) -> Regressor | None:
    """None if `source` is no regressor. A signal's name may itself hold an @."""
    match = _NOTATION.fullmatch(source)
    return Regressor(match[1], int(match[2]), match[3] or "") if match and match[1] in signals else None


def names(lags: Lags) -> list[str]:
    return [str(Regressor(signal, lag)) for signal, chosen in lags.items() for lag in chosen]
