"""All that a resolved spec fixes: the kernels' tables, and the state that a model starts with."""

from typing import Any

import numpy as np

from livesysid.core import state
from livesysid.core.errors import InputError
from livesysid.core.jit import table, table_of
from livesysid.core.kalman import STARTING_NOISE
from livesysid.core.layout import Layout, Parameters
from livesysid.core.state import HORIZON, MEMORY, RECENT, Learned, Live
from livesysid.core.wiring import LEARNERS, BlockRow, NetworkRow, RegressorRow, Settings, TermRow, Wiring, Work
from livesysid.schema import limits
from livesysid.schema.models import Kalman, Rates, Stable
from livesysid.schema.spec import ResolvedSpec

MOST_TRACED = 8
"""Networks with longer output lags treat their own estimates as data."""
TOGETHER = 4
"""No member starts to learn before lags this long are filled, so that with short lags all start together."""


def _check(spec: ResolvedSpec) -> None:
    if set(spec.networks) != set(spec.outputs) or len({len(members) for members in spec.networks.values()}) > 1:
        raise InputError("spec.networks", "every output needs the same number of networks")
    if set(spec.lags) != {*spec.inputs, *spec.outputs}:
        raise InputError("spec.lags", "every signal needs its lags")
    for network in (network for members in spec.networks.values() for network in members):
        if isinstance(network.learner, Stable):
            rate = network.learner.rate
            if max(dict(rate).values() if isinstance(rate, Rates) else [rate]) > 1:
                raise InputError("model.learner.rate", "the stable law needs a rate of at most 1")


def _factor_size(layout: Layout) -> int:
    return layout.size * (layout.size - 1) // 2 if isinstance(layout.network.learner, Kalman) else 0


def _traced(layout: Layout) -> int:
    lags = [r.lag for r in layout.regressors if r.signal == layout.output] + [int(layout.network.predicts == "change")]
    usable = isinstance(layout.network.learner, Kalman) and not layout.network.adaptation
    return max(lags) if usable and max(lags) <= MOST_TRACED else 0


class Plan:
    def __init__(self, spec: ResolvedSpec) -> None:
        _check(spec)
        self.spec = spec
        self.signals = spec.inputs + spec.outputs
        self.layouts = [Layout(spec, output, net) for output in spec.outputs for net in spec.networks[output]]
        self.members = len(self.layouts) // len(spec.outputs)
        self.depth = max(layout.depth for layout in self.layouts)
        self.window_shape = (self.members, 2 ** max(self.depth, 1).bit_length(), len(self.signals))
        self.factor_size = sum(map(_factor_size, self.layouts))
        self.trace_size = sum(_traced(layout) * layout.size for layout in self.layouts)
        self.parameters = sum(layout.size for layout in self.layouts)
        logs = (MEMORY + 3 * RECENT) * (len(self.signals) + 3)
        numbers = 3 * self.parameters + self.factor_size + self.trace_size + 2 * np.prod(self.window_shape) + logs
        if numbers > limits.STATE:
            raise InputError("model", f"its state would hold {numbers:,} numbers, and the limit is {limits.STATE:,}")
        self._wire()

    def _wire(self) -> None:
        # RandomState's stream is frozen across NumPy's releases, so a stored spec always starts the same way.
        random = np.random.RandomState(self.spec.seed)
        rows: dict[str, list[Any]] = {name: [] for name in ("networks", "regressors", "blocks", "premises", "terms")}
        runs: list[Parameters] = []
        first_parameter = first_factor = first_trace = 0
        for index, layout in enumerate(self.layouts):
            learner = layout.network.learner
            rows["networks"].append(
                {
                    "signal": self.signals.index(layout.output),
                    "member": index % self.members,
                    "depth": max(layout.depth, min(self.depth, TOGETHER)),
                    "first_regressor": len(rows["regressors"]),
                    "regressors": len(layout.regressors),
                    "first_block": len(rows["blocks"]),
                    "blocks": len(layout.blocks),
                    "first_parameter": first_parameter,
                    "parameters": layout.size,
                    "predicts_change": layout.network.predicts == "change",
                    "learner": LEARNERS[learner.kind],
                    "per_block": isinstance(learner, Stable) and learner.normalisation == "block",
                    "forgetting": learner.forgetting if isinstance(learner, Kalman) else 1.0,
                    "first_factor": first_factor,
                    "traced": _traced(layout),
                    "first_trace": first_trace,
                    "adaptive": layout.network.adaptation is not None,
                    "published": layout.published,
                    "mean_of": layout.mean_of,
                }
            )
            rows["regressors"] += [{"signal": self.signals.index(r.signal), "lag": r.lag} for r in layout.regressors]
            runs += self._wire_blocks(layout, rows, random)
            first_parameter += layout.size
            first_factor += _factor_size(layout)
            first_trace += _traced(layout) * layout.size
        self.theta, rate, floor, ceiling = (np.concatenate(column) for column in zip(*runs, strict=True))
        adaptations = [layout.network.adaptation for layout in self.layouts if layout.network.adaptation]
        settings = {
            "inputs": len(self.spec.inputs),
            "members": self.members,
            "statistics_window": (adaptations[0].window or 2**62) if adaptations else 0,
        }
        self.wiring = Wiring(
            settings=table_of(Settings, [settings]),
            networks=table_of(NetworkRow, rows["networks"]),
            regressors=table_of(RegressorRow, rows["regressors"]),
            blocks=table_of(BlockRow, rows["blocks"]),
            premises=np.array(rows["premises"], np.uint32),
            terms=table_of(TermRow, rows["terms"]),
            rate=rate,
            floor=floor,
            ceiling=ceiling,
        )
        self._work_size = max(1 + len(x.regressors) + len(x.blocks) + x.size for x in self.layouts) + self.members

    @staticmethod
    def _wire_blocks(layout: Layout, rows: dict[str, list[Any]], random: np.random.RandomState) -> list[Parameters]:
        runs: list[Parameters] = []
        start = first_rule = first_value = 0
        for block in layout.blocks:
            terms, own = layout.terms(block), layout.parameters(block, random)
            premise, size = block.rules * len(block.inputs), sum(len(run.start) for run in own)
            rows["blocks"].append(
                {
                    "slot": layout.slots[block.name],
                    "rules": block.rules,
                    "first_premise": len(rows["premises"]),
                    "premises": len(block.inputs),
                    "first_term": len(rows["terms"]),
                    "terms": len(terms),
                    "reads_blocks": any(slot > len(layout.regressors) for term in terms for slot in term),
                    "first_rule": first_rule,
                    "first_value": first_value,
                    "centres": start,
                    "widths": start + premise,
                    "consequents": start + 2 * premise,
                    "end": start + size,
                }
            )
            rows["premises"] += [layout.slots[source] for source in block.inputs]
            rows["terms"] += [dict(zip("abc", term, strict=False)) for term in terms]
            runs += own
            start, first_rule, first_value = start + size, first_rule + block.rules, first_value + len(terms)
        return runs

    def work(self) -> Work:
        return Work(*np.zeros((len(Work._fields), self._work_size)))

    def learned(self) -> Learned:
        standings = table(state.Standing, len(self.layouts))
        standings["noise"] = STARTING_NOISE
        standings["weight"] = standings["forecast_weight"] = 1 / self.members
        scales = table(state.Scale, len(self.signals))
        for name, (low, high) in self.spec.ranges.items():
            scale = scales[self.signals.index(name)]
            scale.centre, scale.span, scale.fixed = (low + high) / 2, (high - low) / 2, True
        progress = table(state.Progress, 1)
        progress["review_at"] = 2
        return Learned(
            theta=self.theta.copy(),
            factor=np.zeros(self.factor_size),
            variance=self.wiring.rate.copy(),
            standings=standings,
            scales=scales,
            progress=progress,
            memory=np.zeros((MEMORY, len(self.signals))),
            memory_marks=table(state.Mark, MEMORY),
        )

    def live(self) -> Live:
        signals, outputs = len(self.signals), len(self.spec.outputs)
        clock = table(state.Clock, 1)
        clock["learning"] = True
        return Live(
            clock=clock,
            signals=table(state.Signal, signals),
            records=table(state.Record, len(self.layouts)),
            scores=table(state.Score, outputs),
            spreads=table(state.Spread, outputs, HORIZON),
            windows=np.zeros(self.window_shape),
            traces=np.zeros(self.trace_size),
            trial_theta=np.zeros(self.parameters),
            trial_windows=np.zeros(self.window_shape),
            recent=np.zeros((RECENT, signals)),
            recent_used=np.zeros((RECENT, signals)),
            recent_predicted=np.zeros((RECENT, outputs)),
            recent_marks=table(state.Mark, RECENT),
        )
