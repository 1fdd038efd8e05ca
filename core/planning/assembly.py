"""Builds the kernels' tables from the networks' layouts."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from livesysid.core.jit import Floats, table_of
from livesysid.core.planning.layout import Layout
from livesysid.core.planning.parameters import Run, runs
from livesysid.core.planning.wiring import LEARNERS, BlockRow, NetworkRow, RegressorRow, Settings, TermRow, Wiring
from livesysid.schema.models import Kalman, Stable
from livesysid.schema.spec import ResolvedSpec

MOST_TRACED = 8
"""A network with longer output lags treats its own estimates as data, unless it is an observer."""
TOGETHER = 4
"""No member starts to learn before lags this long are filled, so that with short lags all start together."""


def traced(layout: Layout) -> int:
    network = layout.network
    if network.adaptation:
        return 0
    own = [r.lags[-1] for r in layout.regressors if r.signal == layout.output and r.kind != "error"]
    deepest = max(own, default=int(network.predicts != "level"))
    return deepest if deepest <= MOST_TRACED or network.trust < 1 else 0


class Assembly:
    def __init__(self, spec: ResolvedSpec, layouts: list[Layout]) -> None:
        self._spec, self._signals = spec, spec.inputs + spec.outputs
        # RandomState's stream is frozen across NumPy's releases, so a stored spec always starts the same way.
        self._random = np.random.RandomState(spec.seed)
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._columns: list[Floats] = []
        self.sizes: Counter[str] = Counter()
        """Of the state's arrays that the networks share."""
        members, depth = len(layouts) // len(spec.outputs), max(layout.depth for layout in layouts)
        for index, layout in enumerate(layouts):
            self._add_network(layout, index % members, max(layout.depth, min(depth, TOGETHER)))
        windows = [layout.network.adaptation.window or 2**62 for layout in layouts if layout.network.adaptation]
        settings = {"inputs": len(spec.inputs), "members": members, "statistics_window": max(windows, default=0)}
        self.theta, rate, floor, ceiling = np.ascontiguousarray(np.hstack(self._columns))
        self.wiring = Wiring(
            settings=table_of(Settings, [settings]),
            networks=table_of(NetworkRow, self._rows["networks"]),
            regressors=table_of(RegressorRow, self._rows["regressors"]),
            blocks=table_of(BlockRow, self._rows["blocks"]),
            premises=np.array(self._rows["premises"], np.uint32),
            terms=table_of(TermRow, self._rows["terms"]),
            rate=rate,
            floor=floor,
            ceiling=ceiling,
        )

    def _add_network(self, layout: Layout, member: int, depth: int) -> None:
        network, learner, rows, sizes = layout.network, layout.network.learner, self._rows, self.sizes
        signal, outputs = self._signals.index(layout.output), len(self._spec.outputs)
        row: dict[str, Any] = {
            "signal": signal,
            "errors": signal + outputs,
            "member": member,
            "depth": depth,
            "first_regressor": len(rows["regressors"]),
            "regressors": len(layout.regressors),
            "first_block": len(rows["blocks"]),
            "blocks": len(layout.blocks),
            "first_parameter": sizes["theta"],
            "predicts_change": network.predicts != "level",
            "in_steps": network.predicts == "steps",
            "reads_errors": any(regressor.kind == "error" for regressor in layout.regressors),
            "trust": network.trust,
            "learner": LEARNERS[learner.kind],
            "per_block": isinstance(learner, Stable) and learner.normalisation == "block",
            "first_factor": sizes["factor"],
            "traced": traced(layout),
            "first_trace": sizes["traces"],
            "adaptive": network.adaptation is not None,
            "published": layout.published,
            "mean_of": layout.mean_of,
        }
        for regressor in layout.regressors:
            column = row["errors"] if regressor.kind == "error" else self._signals.index(regressor.signal)
            rows["regressors"].append({"column": column, "lag": regressor.lag, "change": regressor.kind == "change"})
        row["parameters"] = parameters = self._add_blocks(layout)
        if isinstance(learner, Kalman):
            row |= {"forgetting": learner.forgetting, "noise": learner.noise or 0.0, "wander": learner.wander}
            # With R near 0 a step solves the linearised equation exactly, which throws a nonlinear network about.
            row["least_noise"] = 1e-16 if len(layout.blocks) == 1 and not layout.blocks[0].inputs else 1e-6
            sizes["factor"] += parameters * (parameters - 1) // 2
        sizes.update(theta=layout.size, traces=row["traced"] * parameters)
        rows["networks"].append(row)

    def _add_blocks(self, layout: Layout) -> int:
        """Returns how many parameters learn. Those come first, starting with the last block's constant."""
        rows, first_rule, first_value = self._rows, 0, 0
        placed: list[tuple[dict[str, int], str, Run]] = []
        for block in layout.blocks:
            terms = layout.terms(block)
            row = {
                "slot": layout.slots[block.name],
                "rules": block.rules,
                "first_premise": len(rows["premises"]),
                "premises": len(block.inputs),
                "first_term": len(rows["terms"]),
                "terms": len(terms),
                "reads_blocks": any(slot > len(layout.regressors) for term in terms for slot in term),
                "first_rule": first_rule,
                "first_value": first_value,
            }
            rows["blocks"].append(row)
            rows["premises"] += [layout.slots[source] for source in block.inputs]
            rows["terms"] += [dict(zip("abc", term, strict=False)) for term in terms]
            own = dict(zip(("centres", "widths", "consequents", "w2"), runs(layout, block, self._random), strict=False))
            placed[:0] = [(row, name, own[name]) for name in ("consequents", "centres", "widths", "w2") if name in own]
            first_rule, first_value = first_rule + block.rules, first_value + len(terms)
        start = learning = 0
        for row, name, run in sorted(placed, key=lambda entry: entry[2].is_fixed):
            if not run.is_fixed:
                row.setdefault("first_learning", start)
                row["learning"] = row.get("learning", 0) + run.start.size
            row[name], start = start, start + run.start.size
            self._columns.append(run.columns(layout.network.learner))
            learning = learning if run.is_fixed else start
        return learning
