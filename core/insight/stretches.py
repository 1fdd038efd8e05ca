"""The gain that one stretch of samples shows by itself. The model's own gain is a mean over its whole memory."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from livesysid.core.insight.process import Z
from livesysid.core.process.fit import gram_of, refit
from livesysid.core.process.loops import fitted_until
from livesysid.core.process.paths import Path
from livesysid.core.process.record import Record, measured_blocks
from livesysid.core.process.state import INSTALLED, ProcessState, memory_of
from livesysid.core.process.stored import load, rescaled
from livesysid.core.process.uncertainty import POINTS

SETTLINGS, SHARE, ROWS = 3, 0.01, 30
"""A stretch lasts at least so many settling times, this share of the time before it, and so many rows."""
WIDEST = 0.2
"""A stretch goes on until it shows the gain to within this share."""


class Stretch(NamedTuple):
    """It ends at the present."""

    input: int
    samples: int
    integrating: bool
    gain: float
    width: float
    """Half that of the 95% interval. Both are in the user's units, and a slope is for each sample."""


def _measure(state: ProcessState, output: int, starts: dict[int, int]) -> list[Stretch]:
    memory, scales = memory_of(state), state.scales[output, INSTALLED]
    rows = measured_blocks(memory, output, state.searches[output]["since"], fitted_until(state, output))
    if len(rows) < ROWS:
        return []
    record = Record(memory, output, rows, scales, scales["span"][:-1] > 0)
    if not record.span:
        return []
    fit = refit(record, rescaled(load(state, output, INSTALLED), scales, record.scales), steps=0)
    inputs, through = sorted({branch.input for branch in fit.model.branches}), fit.model.bent_slope(fit.total)
    responses = [through * sum(fit.responses[n] for n, _ in fit.model.path(input)) for input in inputs]
    # Whitened first, so that a load in the stretch is not taken for a gain.
    columns, found = fit.scaled(np.column_stack([*responses, fit.residuals])), []
    for n, input in enumerate(inputs):
        own = columns[np.searchsorted(record.starts, starts.get(input, record.now)) :]
        if len(own) < ROWS:
            continue
        gram = gram_of(own)
        covariance = np.linalg.inv(gram[:-1, :-1] + np.eye(len(inputs)))
        shifts = covariance @ gram[:-1, -1]
        noise = max((gram[-1, -1] - shifts @ gram[:-1, -1]) / len(own), 1.0)
        path, unit = Path(fit.model, input, np.zeros(len(record.u))), record.span / record.spans[input]
        doubt = float(np.interp(0, POINTS, state.gain_doubts[output, input]))
        width = Z * math.hypot(path.gain * math.sqrt(covariance[n, n] * noise), doubt)
        gain = float(path.gain * (1 + shifts[n]) * unit)
        if width < WIDEST * abs(path.gain) and math.isfinite(2 * gain + width * unit):
            found.append(Stretch(input, record.now - starts[input], path.integrates, gain, float(width * unit)))
    return found


def stretches(state: ProcessState, output: int, starts: list[int]) -> list[Stretch]:
    """`starts` go by input, on the memory's clock. Gains hold at the middle of the inputs' ranges."""
    now, head, since = int(state.filling[0]["samples"]), state.heads[output], int(state.searches[output]["since"])
    acting = {s: max(starts[s], since) for s in state.filters["input"][output, : head["branches"]].tolist()}
    due = {s: start for s, start in acting.items() if now - start >= max(SETTLINGS * head["settling"], SHARE * now)}
    with np.errstate(all="ignore"), suppress(ArithmeticError, np.linalg.LinAlgError):
        return _measure(state, output, due) if due else []
    return []
