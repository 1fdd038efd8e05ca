"""An exported model for python-control and for CasADi. Its equations are written once, for numbers and symbols."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from livesysid.core.jit import Floats
from livesysid.schema.export import ExportedBranch, ExportedModel, ExportedOutput, RuleCurve

DISTURBANCE = "level", "ramp", "drive", "load"


def _curved(maths: Any, curve: RuleCurve | None, x: Any) -> Any:
    if curve is None:
        return x
    within = maths.fmin(maths.fmax(x, -1), 1)
    firing = [maths.exp(-(((within - centre) / curve.width) ** 2)) for centre in curve.centres]
    rules = zip(firing, curve.constants, curve.slopes, strict=True)
    inside = within + sum(weight * (constant + slope * within) for weight, constant, slope in rules) / sum(firing)
    return inside + curve.end_slopes[0] * maths.fmin(x + 1, 0) + curve.end_slopes[1] * maths.fmax(x - 1, 0)


def _drive(maths: Any, branch: ExportedBranch, value: Any) -> Any:
    scaled = maths.fmin(maths.fmax((value - branch.centre) / branch.span, -branch.reach), branch.reach)
    return _curved(maths, branch.curve, scaled) - branch.balance


def _states(model: ExportedModel) -> Iterator[tuple[str, float]]:
    """Their names and present values, in the order in which `_advance` takes them."""
    for input in model.inputs:
        yield from ((f"{input.name} {age} back", value) for age, value in enumerate(input.past, 1))
    for output in model.outputs:
        for n, branch in enumerate(output.branches, 1):
            for k, mode in enumerate(branch.modes, 1):
                yield f"{output.name} branch {n} lag {k}", mode.state[0]
                if mode.pole[1]:
                    yield f"{output.name} branch {n} lag {k} imaginary", mode.state[1]
            if branch.slope:
                yield f"{output.name} branch {n} integral", branch.integral
        yield from ((f"{output.name} {part}", getattr(output.disturbance, part)) for part in DISTURBANCE)


def _respond(maths: Any, output: ExportedOutput, lines: list[list[Any]], x: Iterator[Any], after: list[Any]) -> Any:
    total = 0.0
    for branch in output.branches:
        drive = _drive(maths, branch, lines[branch.input][branch.delay])
        if branch.fraction:
            drive += branch.fraction * (_drive(maths, branch, lines[branch.input][branch.delay - 1]) - drive)
        if branch.direct:
            total += branch.direct * drive
        for mode in branch.modes:
            real, imag = next(x), next(x) if mode.pole[1] else 0.0
            total += mode.residue[0] * real - mode.residue[1] * imag
            after.append(drive + mode.pole[0] * (real - drive) - mode.pole[1] * imag)
            if mode.pole[1]:
                after.append(mode.pole[0] * imag + mode.pole[1] * (real - drive))
        if branch.slope:
            total += branch.slope * (integral := next(x))
            after.append(integral + drive)
    level, ramp, drive, load = (next(x) for _ in DISTURBANCE)
    after += [level + ramp, ramp, output.disturbance.drive_kept * drive, drive + output.disturbance.load_kept * load]
    bent = output.curve_span * _curved(maths, output.curve, (total - output.curve_centre) / output.curve_span)
    return output.centre + output.span * (bent + level + load)


def _advance(maths: Any, model: ExportedModel, state: Sequence[Any], u: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The state after a sample, and the outputs at it."""
    x = iter(state)
    lines = [[value, *(next(x) for _ in input.past)] for input, value in zip(model.inputs, u, strict=True)]
    after = [value for line in lines for value in line[:-1]]
    return after, [_respond(maths, output, lines, x, after) for output in model.outputs]


def _extra(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {name}: install livesysid[{name}]", name=name) from error


class ControlModel(NamedTuple):
    system: Any
    """A discrete `control.NonlinearIOSystem`."""
    x0: Floats
    u0: Floats
    """The present state, and the latest inputs."""


class CasadiModel(NamedTuple):
    step: Any
    """A `casadi.Function` from x and u to x_next and y."""
    x0: Floats
    u0: Floats
    """The present state, and the latest inputs."""
    states: list[str]


def _start(model: ExportedModel) -> tuple[list[str], Floats, Floats]:
    names, values = zip(*_states(model), strict=True)
    return list(names), np.array(values), np.array([input.value for input in model.inputs])


def _labels(names: Sequence[str]) -> list[str]:
    """python-control keeps the dot for a subsystem's signals."""
    labels: dict[str, None] = {}
    for name in names:
        label = name.replace(".", "_")
        while label in labels or (label != name and label in names):
            label += "_"
        labels[label] = None
    return list(labels)


def to_control(model: ExportedModel) -> ControlModel:
    states, x0, u0 = _start(model)
    system = _extra("control").nlsys(
        lambda t, x, u, params: np.array(_advance(np, model, x, u)[0]),
        lambda t, x, u, params: np.array(_advance(np, model, x, u)[1]),
        inputs=_labels([input.name for input in model.inputs]),
        outputs=_labels([output.name for output in model.outputs]),
        states=_labels(states),
        dt=model.sample_time or 1,
    )
    return ControlModel(system, x0, u0)


def to_casadi(model: ExportedModel) -> CasadiModel:
    casadi, (states, x0, u0) = _extra("casadi"), _start(model)
    x, u = casadi.SX.sym("x", len(x0)), casadi.SX.sym("u", len(u0))
    results = [casadi.vertcat(*part) for part in _advance(casadi, model, casadi.vertsplit(x), casadi.vertsplit(u))]
    return CasadiModel(casadi.Function("step", [x, u], results, ["x", "u"], ["x_next", "y"]), x0, u0, states)
