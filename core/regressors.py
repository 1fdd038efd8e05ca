"""The notation `signal@lag`."""

from typing import NamedTuple

Lags = dict[str, list[int]]


class Regressor(NamedTuple):
    signal: str
    lag: int

    def __str__(self) -> str:
        return f"{self.signal}@{self.lag}"


def parse(source: str, signals: list[str]) -> Regressor | None:
    """None if `source` is no regressor. A signal's name may itself hold an @."""
    signal, _, lag = source.rpartition("@")
    return Regressor(signal, int(lag)) if signal in signals and lag.isascii() and lag.isdigit() else None


def names(lags: Lags) -> list[str]:
    return [str(Regressor(signal, lag)) for signal, chosen in lags.items() for lag in chosen]
