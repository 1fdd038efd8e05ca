"""Whether rows keep a sample time, and which one suits those that do not."""

import numpy as np

from livesysid.client.files.signals import Records
from livesysid.readings.series import Floats

STEPS = 20_000
"""How many of the first steps show a usual one."""
NEAR = 10
"""A step of more periods is a gap, whose length says nothing of the pace."""
STRAY = 0.2
"""A step strays if it is this share of a period off. So many may stray."""
STRETCH = 0.02
"""By how much taking the rows as samples may stretch time."""


def _median(steps: Floats) -> float:
    return float(np.partition(steps, middle := (len(steps) - 1) // 2)[middle])


class RowPace:
    """Follows the steps between rows, in the file's order."""

    def __init__(self, period: float | None) -> None:
        self.period = period
        """The given one, or else the usual step."""
        self.usual_step: float | None = None
        """None until there are two rows."""
        self.crowded = False
        """Two rows fall in one period."""
        self._last = np.empty(0)
        self._steps = self._strays = 0
        self._true = self._taken = 0.0

    def note(self, t: Floats) -> None:
        steps, self._last = np.abs(np.diff(np.append(self._last, t))), np.append(self._last, t[-1:])[-1:]
        if len(steps):
            self.usual_step = self.usual_step or float(f"{_median(steps[:STEPS]):.6g}")
            self.period = self.period or self.usual_step
            true = steps[steps < NEAR * self.period] / self.period
            taken = np.rint(true)
            self.crowded |= bool((taken == 0).any())
            self._steps += len(true)
            self._strays += int((np.abs(true - taken) > STRAY).sum())
            self._true += true.sum()
            self._taken += taken.sum()

    @property
    def even(self) -> bool:
        """Each row can stand as a sample, with the service rounding its step to whole periods."""
        # A few steps cannot tell jitter from another pace.
        stretched = abs(self._true - self._taken) > max(1, STRETCH * self._taken)
        return not (self.crowded or stretched or self._strays > max(2, STRAY * self._steps))


class SignalPace:
    """Follows each signal's own readings, in the order of time."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self._inputs = inputs
        self._times = [np.empty(0)] * (inputs + outputs)

    def note(self, records: Records) -> None:
        width = records["values"].shape[1]
        for signal, times in enumerate(self._times):
            if len(times) < STEPS:
                own = records["signal"] == signal if width == 1 else ~np.isnan(records["values"][:, signal])
                self._times[signal] = np.append(times, records["t"][own][:STEPS])

    @property
    def period(self) -> float | None:
        """The step of the quickest output, or that of the middle input if it is shorter, as beside lab results."""
        steps = [np.diff(times).round(6) for times in self._times]
        usual = [_rounded(own[own > 0]) if own.any() else np.inf for own in steps]
        inputs = [step for step in usual[: self._inputs] if step < np.inf]
        period = min(*usual[self._inputs :], _median(np.array(inputs or [np.inf])))
        return None if period == np.inf else period


def _rounded(steps: Floats) -> float:
    """The usual step: exact if it repeats, and otherwise a round number near it."""
    step = _median(steps)
    if np.isclose(steps, step, rtol=1e-4, atol=0).mean() >= 0.5:
        return float(f"{step:.6g}")
    unit = 3_600 if step > 3_000 else 60 if step > 100 else 1
    return float(f"{step / unit:.2g}") * unit
