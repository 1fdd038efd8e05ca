"""The models that each experiment compares, and the tables of their medians over seeds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from benchmarks.papers.experiments import Bench, Model, Run, endurance, example, moving_range, online
from benchmarks.papers.plants import HIERARCHY

Results = dict[str, list[list[Run]]]
"""By model and seed, a run for each input or test."""

RULES = (10, 20, 30)
BASELINE = "Repeat the last output"
STABLE_HIERARCHY, FIXED_RATE_FLAT, STABLE_FLAT = "Hierarchy, `stable`", "Flat, `gradient` at 0.2", "Flat, `stable`"
ONLINE: dict[str, Model] = {
    STABLE_HIERARCHY: HIERARCHY,
    "Hierarchy, `stable` by block": HIERARCHY | {"learner": {"kind": "stable", "normalisation": "block"}},
    "Hierarchy, `kalman`": HIERARCHY | {"learner": {"kind": "kalman"}},
    FIXED_RATE_FLAT: {"kind": "fnn", "learner": {"kind": "gradient", "rate": 0.2}},
    STABLE_FLAT: {"kind": "fnn"},
    "`arx`": {"kind": "arx"},
}


def _published(number: int, rules: int) -> Model:
    rates = (0.1, 0.1, 0.1) if number == 1 else (0.3, 0.1, 0.3) if rules < 30 else (0.5, 0.3, 0.5)
    learner = {"kind": "gradient", "rate": dict(zip(("consequent", "centre", "width"), rates, strict=True))}
    return {"kind": "dafm", "form": "published", "rules": rules, "learner": learner}


def label(form: str, rules: int, learning: bool = False) -> str:
    return f"`{form}`, {rules} rules, {'learning' if learning else 'frozen'}"


def _with_baseline(results: Results) -> Results:
    return results | {BASELINE: [[run.repeating() for run in runs] for runs in next(iter(results.values()))]}


def run_online(benches: list[Bench]) -> Results:
    return _with_baseline(
        {
            name: [[online(b, model, sine)[0] for sine in (True, False)] for b in benches]
            for name, model in ONLINE.items()
        }
    )


def run_example(benches: list[Bench], number: int) -> Results:
    """The published form gets the paper's 1000 passes, and the centred form 101."""
    cases = {label("published", rules): (_published(number, rules), 999, False) for rules in RULES}
    for learning in (False, True) if number == 2 else (False,):
        cases |= {label("centred", n, learning): ({"kind": "dafm", "rules": n}, 100, learning) for n in RULES}
    return _with_baseline({name: [example(b, number, *case) for b in benches] for name, case in cases.items()})


def _table(header: Sequence[str], rows: Iterable[tuple[str, Iterable[float]]]) -> str:
    lines = [header, ["---"] * len(header), *([name, *map(_figure, values)] for name, values in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value == 0 or 100 <= value < 1e7 else f"{value:#.2g}".rstrip(".")


def _medians(results: Results, measure: Callable[[Run], Any]) -> Iterable[tuple[str, Iterable[float]]]:
    for name, seeds in results.items():
        yield name, np.median([[measure(run) for run in runs] for runs in seeds], axis=0).ravel()


def online_table(results: Results) -> str:
    header = ["Model", *(f"{signal}, J({k})" for signal in ("Sine", "Uniform") for k in (200, 1000))]
    return _table(header, _medians(results, lambda run: run.cost()[[199, 999]]))


def example_table(results: Results) -> str:
    return _table(["Largest error", "First test", "Second test"], _medians(results, Run.largest_error))


def _scaling_row(benches: list[Bench]) -> dict[str, float]:
    def median(measure: Callable[[Bench], Any]) -> Any:
        return np.median([measure(bench) for bench in benches], axis=0)

    def moved(**model: Any) -> Any:
        return median(lambda bench: moving_range(bench, model | {"rules": 10}).rmse())

    def norm(learner: str) -> Any:
        model = {"kind": "arx", "learner": {"kind": learner, "rate": 1.0}}
        return median(lambda bench: online(bench, model)[1].parameter_norm)

    dafm = {"kind": "dafm", "rules": 10}
    first, second = median(lambda bench: [run.largest_error() for run in example(bench, 1, dafm, 100)])
    return {
        "Hierarchy, uniform input: J over samples 100 to 1000": median(lambda b: online(b, HIERARCHY)[0].cost(100)[-1]),
        "Example 1, frozen: largest error, first test": first,
        "Example 1, frozen: largest error, second test": second,
        "Example 2, learning: largest error, first test": median(
            lambda bench: example(bench, 2, dafm, 100, learning=True)[0].largest_error()
        ),
        "Moved range: RMSE of `fnn`": moved(kind="fnn"),
        "Moved range: RMSE of `fnn` with linear consequents": moved(kind="fnn", consequent="linear"),
        "Moved range: RMSE of `dafm`": moved(kind="dafm"),
        "Moved range: RMSE of `dafm` with a window of 100": moved(kind="dafm", window=100),
        "Moved range: RMSE of repeating the last output": median(lambda b: moving_range(b, dafm).repeating().rmse()),
        "`arx` after 1000 samples at rate 1: ‖θ‖ under `gradient`": norm("gradient"),
        "`arx` after 1000 samples at rate 1: ‖θ‖ under `stable`": norm("stable"),
    }


def scaling_table(ranged: list[Bench], unranged: list[Bench]) -> str:
    given, found = _scaling_row(ranged), _scaling_row(unranged)
    return _table(["Measure", "With `ranges`", "Without"], ((name, (given[name], found[name])) for name in given))


def endurance_table(ranged: Bench, unranged: Bench) -> str:
    rows = []
    for learner in ("stable", "kalman"):
        for bench, scaling in ((ranged, "with `ranges`"), (unranged, "without")):
            found = endurance(bench, HIERARCHY | {"learner": {"kind": learner}})[1]
            figures = found.updates, found.dropped, found.parameter_norm, 1 - found.largest_step_gain
            rows.append((f"`{learner}`, {scaling}", figures))
    return _table(["A million hostile samples", "Updates", "Dropped", "‖θ‖", "1 − largest step gain"], rows)
