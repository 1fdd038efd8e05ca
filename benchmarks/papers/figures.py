"""The papers' figures, redrawn. A figure of one run shows the seed with the median error."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.papers.experiments import SETTLING, Run
from benchmarks.papers.plants import known_part
from benchmarks.papers.tables import BASELINE, FIXED_RATE_FLAT, RULES, STABLE_FLAT, STABLE_HIERARCHY, Results, label


def _typical(results: Results, name: str, test: int, measure: Callable[[Run], float] = Run.largest_error) -> Run:
    runs = sorted((runs[test] for runs in results[name]), key=measure)
    return runs[len(runs) // 2]


def _outputs(axes: Axes, run: Run, title: str) -> None:
    axes.plot(run.y, color="black", linewidth=1, label="Plant")
    axes.plot(run.estimates, "--", color="tab:red", linewidth=1, label="Estimate")
    axes.set(title=title, ylabel="y")


def _with_legend(figure: Figure) -> Figure:
    figure.legend(handles=[*figure.axes[0].lines, *figure.axes[2].lines], loc="outside lower center", ncols=6)
    return figure


def hierarchy(results: Results) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    for test, (top, bottom) in enumerate(figure.subplots(2, 2).T):
        run = _typical(results, STABLE_HIERARCHY, test, Run.rmse)
        _outputs(top, Run(run.y[:200], run.estimates[:200]), f"Hierarchy, {('sine', 'uniform')[test]} input")
        for name in (STABLE_HIERARCHY, FIXED_RATE_FLAT, STABLE_FLAT, BASELINE):
            cost = np.median([runs[test].cost() for runs in results[name]], axis=0)
            style = {"color": "grey", "linestyle": ":"} if name == BASELINE else {}
            bottom.plot(np.arange(SETTLING, len(cost)) + 1, cost[SETTLING:], label=name.replace("`", ""), **style)
        bottom.set(title="Median over seeds", xlabel="Sample k", ylabel="J(k)", yscale="log")
    return _with_legend(figure)


def example(results: Results, number: int) -> Figure:
    figure, learning = Figure(figsize=(11, 8), layout="constrained"), number == 2
    for test, (top, *lower) in enumerate(figure.subplots(3, 2, sharex="col").T):
        run = _typical(results, label("centred", RULES[0], learning), test)
        if number == 1:
            run = Run(*(known_part(run.y) + g for g in run))
        _outputs(top, run, f"Example {number}, {('first', 'second')[test]} test: centred, {RULES[0]} rules")
        for axes, form, on in zip(lower, ("centred", "published"), (learning, False), strict=True):
            for name, style in [
                (BASELINE, {"color": "lightgrey", "label": BASELINE}),
                *((label(form, rules, on), {"label": f"{rules} rules"}) for rules in RULES),
            ]:
                errors = _typical(results, name, test).errors
                axes.plot(np.arange(SETTLING, len(errors)), errors[SETTLING:], linewidth=1, **style)
            axes.set(title=f"{form.capitalize()}, {'learning' if on else 'frozen'}", ylabel="Error")
        lower[-1].set(xlabel="Sample k")
    return _with_legend(figure)
