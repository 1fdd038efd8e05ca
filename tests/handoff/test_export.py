"""Each export is run by its own tool, and held against the forecast."""

import ctypes
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import control
import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

from livesysid.core import Identifier, InputError, NotIdentifiedError
from livesysid.core.handoff.sources import identifier
from tests.core.process_plants import steps
from tests.handoff import plants

STRICT = ["cc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-O2"]
ROWS = 300


class Case:
    def __init__(self, model):
        self.model, exported, random = model, model.exported(), np.random.default_rng(0)
        branches = {branch.input: branch for output in exported.outputs for branch in output.branches}
        # They go past the range that was learned, where the curves are straight.
        self.u = np.column_stack(
            [b.centre + 1.3 * b.span * steps(random, ROWS, 20) for _, b in sorted(branches.items())]
        )
        self.y, self.spans = model.predict(self.u).y, [output.span for output in exported.outputs]
        self.period = model.spec.sample_time or 1

    def matches(self, y, rows=slice(None)):
        return np.abs((np.reshape(y, self.y[rows].shape) - self.y[rows]) / self.spans).max() < 1e-6


@pytest.fixture(scope="module", params=[plants.everything, plants.tank, plants.oven])
def case(request):
    return Case(request.param())


def unzipped(content, folder):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(folder)
        return archive.namelist()


def test_the_test_models_have_every_part():
    outputs = plants.everything().exported().outputs + plants.tank().exported().outputs
    branches = [branch for output in outputs for branch in output.branches]
    assert any(output.curve for output in outputs)
    assert any(output.disturbance.ramp for output in outputs)
    assert any(output.disturbance.load for output in outputs)
    assert any(mode.pole[1] for branch in branches for mode in branch.modes)
    for part in "curve", "direct", "slope", "fraction", "delay":
        assert any(getattr(branch, part) for branch in branches), part


def built(model, folder):
    assert unzipped(model.export("c"), folder) == ["plant_model.h", "plant_model.c"]
    subprocess.run(
        [*STRICT, "-Wextra", "-shared", "-fPIC", "-o", "m.so", "plant_model.c", "-lm"], cwd=folder, check=True
    )
    library, state = ctypes.CDLL(str(folder / "m.so")), (ctypes.c_double * 10_000)()
    library.plant_model_start(state)

    def step(u):
        y = (ctypes.c_double * len(model.spec.outputs))()
        library.plant_model_step(state, (ctypes.c_double * len(u))(*u), y)
        return list(y)

    return library, state, step


def test_the_c_matches_and_keeps_the_names(case, tmp_path):
    library, _, step = built(case.model, tmp_path)
    assert case.matches([step(u) for u in case.u])
    for kind, names in ("input", case.model.spec.inputs), ("output", case.model.spec.outputs):
        found = (ctypes.c_char_p * len(names)).in_dll(library, f"plant_model_{kind}_names")
        assert [name.decode() for name in found] == names
    assert b"alloc" not in (tmp_path / "m.so").read_bytes()


def test_the_c_holds_a_missing_input_stops_at_its_reach_and_takes_a_correction(tmp_path):
    model = plants.oven()
    library, state, step = built(model, tmp_path)
    u = np.array([[55.0], *[[np.nan]] * 40, [1e4], *[[50.0]] * 40])
    expected = model.predict(u).y
    assert np.array([step(row) for row in u[:50]]) == pytest.approx(expected[:50], abs=1e-6)
    library.plant_model_correct(state, 0, ctypes.c_double(3))
    assert step(u[50]) == pytest.approx(expected[50] + 3, abs=1e-6)


def test_python_control_matches(case):
    system, x0, _ = case.model.to_control()
    assert case.matches(control.input_output_response(system, np.arange(ROWS) * case.period, case.u.T, x0).y.T)


def test_python_control_linearises_it_to_the_reported_gain():
    system, x0, u0 = plants.oven().to_control()
    response = control.step_response(system.linearize(x0, u0), 2.0 * np.arange(600))
    assert response.outputs[-1] == pytest.approx(plants.oven().process().paths[0].gain.value, rel=1e-3)


def test_casadi_matches(case):
    step, x0, _, states = case.model.to_casadi()
    assert len(states) == len(x0)
    assert case.matches(step.mapaccum(ROWS)(x0, case.u.T)[1].full().T)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "casadi", None)
    with pytest.raises(ModuleNotFoundError, match=r"livesysid\[casadi\]"):
        plants.oven().to_casadi()


def test_the_fmu_is_valid_and_matches_with_the_same_c(case, tmp_path):
    (file := tmp_path / "plant.fmu").write_bytes(content := case.model.export("fmu"))
    assert validate_fmu(str(file)) == []
    unzipped(content, tmp_path)
    with zipfile.ZipFile(io.BytesIO(case.model.export("c"))) as plain:
        assert all(plain.read(name) == (tmp_path / "sources" / name).read_bytes() for name in plain.namelist())
    description, spec = fmpy.read_model_description(file), case.model.spec
    assert [variable.name for variable in description.modelVariables] == spec.inputs + spec.outputs
    inputs, outputs = np.split(np.arange(len(description.modelVariables)), [len(spec.inputs)])
    unit = fmpy.instantiate_fmu(str(tmp_path), description)
    unit.setupExperiment(startTime=5)
    unit.enterInitializationMode()
    unit.exitInitializationMode()
    saved = unit.getFMUstate()
    for parts in 1, 3:
        y = []
        for k, u in enumerate(case.u):
            unit.setReal(inputs.tolist(), u.tolist())
            y.append(unit.getReal(outputs.tolist()))
            for part in range(parts):
                unit.doStep(5 + (k + part / parts) * case.period, case.period / parts)
        assert case.matches(y)
        unit.setFMUstate(saved)
    unit.freeFMUstate(saved)
    unit.freeInstance()


def simulated(file, case):
    signals = np.rec.fromarrays([2.0 * np.arange(ROWS), case.u[:, 0]], names=["time", "heater"])
    return fmpy.simulate_fmu(str(file), input=signals, stop_time=2.0 * (ROWS - 1), output_interval=2.0)["temp"]


def test_fmpy_simulates_it(tmp_path):
    case = Case(plants.oven())
    (file := tmp_path / "oven.fmu").write_bytes(case.model.export())
    assert case.matches(simulated(file, case))


def test_without_a_compiler_it_holds_sources_that_fmpy_builds(tmp_path, monkeypatch):
    case = Case(plants.oven())
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        (file := tmp_path / "oven.fmu").write_bytes(content := case.model.export())
    assert not any(name.startswith("binaries") for name in unzipped(content, tmp_path / "unit"))
    assert validate_fmu(str(file)) == []
    # The standard's own header declares each function, so the compiler checks every signature.
    header = next(Path(fmpy.__file__).parent.rglob("fmi2Functions.h"))
    subprocess.run([*STRICT, "-fsyntax-only", "-include", header, tmp_path / "unit/sources/fmu.c"], check=True)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    subprocess.run(["fmpy", "compile", file], cwd=tmp_path, check=True)
    assert case.matches(simulated(file, case))


def test_a_name_becomes_an_identifier():
    names = "Oven-2", "3.x", "../..", "math"
    assert [*map(identifier, names)] == ["oven_2_model", "plant_3_x_model", "plant_model", "math_model"]


def test_there_must_be_a_model_and_a_known_format():
    with pytest.raises(NotIdentifiedError, match="has not moved"):
        Identifier(["u"], ["y"], model={"kind": "process"}).export()
    with pytest.raises(NotIdentifiedError, match="kind arx"):
        Identifier(["u"], ["y"], model={"kind": "arx"}).export()
    with pytest.raises(InputError, match="format"):
        plants.oven().export("exe")
