"""Bristol's relative gain array, with the intervals that the gains' own intervals give it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from livesysid.core.errors import InputError, NotIdentifiedError
from livesysid.core.handoff.asking import place
from livesysid.core.insight.process import Findings, Z
from livesysid.core.jit import Floats
from livesysid.schema.process import Estimate
from livesysid.schema.tuning import Pairing, PairingRequest

DRAWS = 1000
BARRED = 1e9
"""The cost of a pair whose relative gain may be negative."""


def _relative(gains: Floats) -> Floats:
    return np.asarray(gains * np.linalg.inv(gains).swapaxes(-1, -2))


def _row(findings: Findings, output: int, inputs: list[int]) -> Floats:
    """Scaled gains, and their deviations. Beside an integrator's slope, a path that settles counts as nothing."""
    paths = [findings.describe(output, input) for input in inputs]
    integrating, row = any(path.integrating for path in paths), []
    for path in paths:
        if path.gain is None:
            raise NotIdentifiedError(f"The gain from {path.input} to {path.output} is unknown. {path.reason}")
        figures = np.array([path.gain.value, (path.gain.upper - path.gain.lower) / (2 * Z)])
        row.append(figures * (path.integrating == integrating))
    scaled = np.transpose(row) * findings.engine.stream.scales["span"][inputs]
    return np.asarray(scaled / (np.abs(scaled).max() or 1.0))


def pair(findings: Findings, request: PairingRequest, next_offset: int) -> Pairing:
    spec = findings.spec
    inputs, outputs = request.inputs or spec.inputs, request.outputs or spec.outputs
    if not 2 <= len(inputs) == len(outputs) == len({*inputs}) == len({*outputs}):
        raise InputError("inputs", "name two or more outputs, and as many inputs, each once")
    columns = [place("inputs", name, spec.inputs) for name in inputs]
    rows = [_row(findings, place("outputs", name, spec.outputs), columns) for name in outputs]
    gains, deviations = np.transpose(rows, (1, 0, 2))
    drawn = gains + deviations * np.random.default_rng(0).normal(size=(DRAWS, *gains.shape))
    if np.mean(np.linalg.slogdet(drawn)[0] * np.linalg.slogdet(gains)[0] > 0) < 0.975:
        raise NotIdentifiedError("As far as the data shows, these inputs cannot set these outputs independently.")
    value, (lower, upper) = _relative(gains), np.quantile(_relative(drawn), [0.025, 0.975], axis=0)
    costs = np.where(lower > 0, np.abs(np.log(np.abs(value) + 1 / BARRED)), BARRED)
    chosen = linear_sum_assignment(costs)
    table = np.stack([value, np.minimum(lower, value), np.maximum(upper, value)], axis=-1) + 0.0
    return Pairing(
        next_offset=next_offset,
        inputs=inputs,
        outputs=outputs,
        relative_gains=[[Estimate(value=v, lower=low, upper=up) for v, low, up in row] for row in table.tolist()],
        pairs={outputs[o]: inputs[i] for o, i in zip(*chosen, strict=True)} if costs[chosen].max() < BARRED else None,
    )
