"""Builds the kernels' tables from the networks' layouts."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, table_of
from livesysid.core.planning.adaptive import AdaptiveLayout
from livesysid.core.planning.layout import Layout
from livesysid.core.planning.parameters import Run
from livesysid.core.planning.wiring import BlockRow, Form, NetworkRow, RegressorRow, TermRow, Wiring, Work
from livesysid.schema.spec import ResolvedSpec

TOGETHER = 4
"""No member starts to learn before lags this long are filled, so that with short lags all start together."""
FORMS = {"change": Form.CHANGE, "mean": Form.MEAN}


def lay_out(spec: ResolvedSpec) -> list[Layout]:
    """Every network, by output and then by member."""
    if not spec.networks:
        return []
    if set(spec.networks) != set(spec.outputs) or len({len(members) for members in spec.networks.values()}) > 1:
        raise InputError("spec.networks", "every output needs the same number of networks")
    if set(spec.lags) != {*spec.inputs, *spec.outputs}:
        raise InputError("spec.lags", "every signal needs its lags")
    return [
        AdaptiveLayout(spec, output, network, network.adaptation)
        if network.adaptation
        else Layout(spec, output, network)
        for output in spec.outputs
        for network in spec.networks[output]
    ]


class Assembly:
    def __init__(self, spec: ResolvedSpec, layouts: list[Layout]) -> None:
        self.spec, self.layouts, self._signals = spec, layouts, spec.inputs + spec.outputs
        self._work_size = 0
        # RandomState's stream is frozen across NumPy's releases, so a stored spec always starts the same way.
        self._random = np.random.RandomState(spec.seed)
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._columns: list[Floats] = [np.empty((4, 0))]
        self.sizes: Counter[str] = Counter()
        """Of the state's arrays that the networks share."""
        members, depth = len(layouts) // len(spec.outputs), max((layout.depth for layout in layouts), default=0)
        for index, layout in enumerate(layouts):
            self._add_network(layout, index % members, max(layout.depth, min(depth, TOGETHER)))
        self.theta, rate, floor, ceiling = np.ascontiguousarray(np.hstack(self._columns))
        self.wiring = Wiring(
            networks=table_of(NetworkRow, self._rows["networks"]),
            regressors=table_of(RegressorRow, self._rows["regressors"]),
            blocks=table_of(BlockRow, self._rows["blocks"]),
            premises=np.array(self._rows["premises"], np.uint32),
            terms=table_of(TermRow, self._rows["terms"]),
            rate=rate,
            floor=floor,
            ceiling=ceiling,
        )

    def work(self) -> Work:
        return Work(*np.zeros((len(Work._fields), self._work_size)))

    def _add_network(self, layout: Layout, member: int, depth: int) -> None:
        rows, sizes, signal = self._rows, self.sizes, self._signals.index(layout.output)
        row = layout.row() | {
            "signal": signal,
            "errors": signal + len(self.spec.outputs),
            "output": signal - len(self.spec.inputs),
            "member": member,
            "depth": depth,
            "first_regressor": len(rows["regressors"]),
            "first_block": len(rows["blocks"]),
            "first_parameter": sizes["theta"],
            "first_factor": sizes["factor"],
            "first_trace": sizes["traces"],
        }
        for regressor in layout.regressors:
            column = row["errors"] if regressor.kind == "error" else self._signals.index(regressor.signal)
            form = FORMS.get(regressor.kind, Form.VALUE)
            rows["regressors"].append({"column": column, "lag": regressor.lag, "form": form})
        row["parameters"] = parameters = self._add_blocks(layout)
        if not parameters:
            row["wander"] = 0.0
        factor = layout.law.covariance * parameters * (parameters - 1) // 2
        sizes.update(theta=layout.size, factor=factor, traces=layout.traced * parameters)
        rows["networks"].append(row)
        # A block may have rules but no parameters, so no one of these bounds the others.
        slots, rules = 1 + len(layout.regressors) + len(layout.blocks), sum(block.rules for block in layout.blocks)
        self._work_size = max(self._work_size, layout.size, slots, rules, layout.traced + 2)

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
            own = dict(zip(("centres", "widths", "consequents", "w2"), layout.runs(block, self._random), strict=False))
            placed[:0] = [(row, name, own[name]) for name in ("consequents", "centres", "widths", "w2") if name in own]
            first_rule, first_value = first_rule + block.rules, first_value + len(terms)
        start = learning = 0
        for row, name, run in sorted(placed, key=lambda entry: entry[2].is_fixed):
            if not run.is_fixed:
                row.setdefault("first_learning", start)
                row["learning"] = row.get("learning", 0) + run.start.size
            row[name], start = start, start + run.start.size
            self._columns.append(run.columns(layout.law))
            learning = learning if run.is_fixed else start
        return learning
