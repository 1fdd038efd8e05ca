"""Picks regressors for one output's networks, from the lags that a session allows."""

from typing import Literal

from livesysid.core.planning.regressors import Lags, Regressor


def target(lags: Lags, output: str) -> Literal["level", "change"]:
    """A network that may use y(k − 1) predicts the change from it, so that it starts as well as repeating it does."""
    return "change" if 1 in lags[output] else "level"


class Choices:
    def __init__(self, lags: Lags, output: str, inputs: list[str]) -> None:
        self.lags, self.output, self.inputs = lags, output, inputs
        self.others = [name for name in lags if name != output and name not in inputs]

    def _first(self, signal: str, count: int, changes: bool, delayed: bool = False) -> list[Regressor]:
        """With `changes`, a lag that follows another is taken as the change between them.

        That says the same as the two levels. But on a finely sampled plant the levels are nearly equal, and a prior
        on their coefficients would mean nothing.
        """
        lags = self.lags[signal]
        lags = (lags[1:] if delayed and lags[:1] == [0] and len(lags) > 1 else lags)[:count]
        return [
            Regressor(signal, lag - 1, "change") if changes and lag - 1 in lags else Regressor(signal, lag)
            for lag in lags
        ]

    def linear(
        self, own: int, each_input: int, each_other: int, changes: bool, delayed: bool, most: int
    ) -> list[list[Regressor]]:
        """Each signal's first lags. On a wide plant the other signals get fewer, so that about `most` are left."""
        own = min(own, len(self.lags[self.output]), most // 2)
        each_input = min(each_input, max((len(self.lags[name]) for name in self.inputs), default=0))
        while own + len(self.inputs) * each_input + len(self.others) * each_other > most:
            if each_input > 2 and (each_input >= 2 * each_other or not self.others):
                each_input -= 1
            elif each_other > 0:
                each_other -= 1
            else:
                break
        counts = {self.output: own} | dict.fromkeys(self.others, each_other) | dict.fromkeys(self.inputs, each_input)
        return [self._first(signal, count, changes, delayed) for signal, count in counts.items()]

    def errors(self) -> list[Regressor]:
        return [Regressor(self.output, lag, "error") for lag in (1, 2) if lag in self.lags[self.output]]

    def core(self, own: int, each_input: int, changes: bool, delayed: bool, most: int) -> list[str]:
        """The few regressors that nonlinear parts work on, the newest first."""
        chains = [self._first(self.output, own, changes)]
        chains += [self._first(name, each_input, changes, delayed) for name in self.inputs]
        chains += [self._first(name, 1, False) for name in self.others]
        ranked = sorted(((rank, r) for chain in chains for rank, r in enumerate(chain)), key=lambda entry: entry[0])
        return [str(regressor) for _, regressor in ranked[:most]]

    def operating_point(self) -> list[str]:
        """The output's latest value and the first input's."""
        return [str(r) for name in (self.output, *self.inputs[:1]) for r in self._first(name, 1, False, delayed=True)]
