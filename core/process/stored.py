"""An output's models, between the state's arrays and the form that the search works on."""

import numpy as np

from livesysid.core.conditioning.scale import per_span
from livesysid.core.jit import Floats, Table
from livesysid.core.process import model as m
from livesysid.core.process.fit import blank
from livesysid.core.process.model import Branch, Load, Model, Part
from livesysid.core.process.state import INSTALLED, LARGE, ProcessState


def load(state: ProcessState, output: int, which: int, multiplied: bool = False) -> Model:
    """`multiplied` gives the installed model what its multipliers have learned since."""
    structure, values, priors = (
        state.structures[output, which],
        state.values[output, which],
        state.priors[output, which],
    )
    if not structure["rounds"]:
        return blank()
    kinds = state.kinds[output, which, : structure["branches"]].tolist()
    branches = [Branch(values[n].copy(), priors[n].copy(), *kind) for n, kind in enumerate(kinds, 1)]
    for branch, multiplier in zip(branches if multiplied else [], state.multipliers[output], strict=False):
        branch.values[m.LINEAR] *= multiplier
    loads = tuple(Load(*load) for load in state.loads[output, which].tolist() if load[1])
    return Model(Part(values[0].copy(), priors[0].copy()), branches, loads)


def scaled_inputs(state: ProcessState, output: int, u: Floats) -> Floats:
    scales = state.scales[output, INSTALLED, :-1]
    return np.asarray(np.clip((u - scales["centre"]) * per_span(scales["span"]), -1e6, 1e6))


def save(state: ProcessState, output: int, which: int, model: Model, scales: Table) -> None:
    """Raises `FloatingPointError`, with nothing changed, if a number has run away."""
    values, priors = np.array([[part.values, part.priors] for part in model.parts]).transpose(1, 0, 2)
    if not np.all(np.abs([values, priors]) < np.sqrt(LARGE)):
        raise FloatingPointError
    structure, kinds = state.structures[output, which], state.kinds[output, which]
    structure["branches"], structure["rounds"] = len(model.branches), structure["rounds"] + 1
    state.values[output, which], state.priors[output, which], kinds[:] = 0, 0, (0, False)
    state.values[output, which, : len(values)], state.priors[output, which, : len(values)] = values, priors
    kinds[: len(model.branches)] = [(branch.input, branch.integrates) for branch in model.branches]
    state.scales[output, which], state.loads[output, which] = scales, 0
    for n, load in enumerate(model.loads):
        state.loads[output, which, n] = max(load.time, 0), min(load.variance, LARGE), min(load.lag, LARGE)


def rescaled(model: Model, former: Table, scales: Table) -> Model:
    """The same dynamics on other scales, without the branches of inputs that no longer move."""
    ratio = float(former["span"][-1] * per_span(scales["span"][-1]))
    if not ratio:
        return blank()
    model = Model(model.output.copy(), [b.copy() for b in model.branches if scales["span"][b.input]], model.loads)
    for branch in model.branches:
        branch.values[m.LINEAR] *= ratio * scales["span"][branch.input] * per_span(former["span"][branch.input])
    model.output.values[m.VARIANCE] = min(model.output.values[m.VARIANCE] * ratio**2, 1.0) + 1e-12
    return model
