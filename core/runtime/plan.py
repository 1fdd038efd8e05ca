"""All that a resolved spec fixes: the kernels' tables, and the state that a model starts with."""

import math
from weakref import WeakValueDictionary

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import table
from livesysid.core.learners.kalman import STARTING_NOISE
from livesysid.core.planning.assembly import Assembly, traced
from livesysid.core.planning.layout import Layout
from livesysid.core.planning.resolve import resolve
from livesysid.core.planning.wiring import Work
from livesysid.core.state import tables as state
from livesysid.core.state.tables import HORIZON, LANES, MEMORY, RECENT, Learned, Live
from livesysid.schema import limits
from livesysid.schema.models import Kalman, Rates, Stable
from livesysid.schema.spec import ResolvedSpec, Spec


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


def _numbers(layout: Layout) -> int:
    """At most how many numbers a network adds to the state."""
    factor = layout.size**2 // 2 if isinstance(layout.network.learner, Kalman) else 0
    return factor + (2 + LANES + traced(layout)) * layout.size


class Plan:
    def __init__(self, spec: ResolvedSpec) -> None:
        _check(spec)
        self.spec = spec
        self.signals = spec.inputs + spec.outputs
        self.layouts = [Layout(spec, output, net) for output in spec.outputs for net in spec.networks[output]]
        self.members = len(self.layouts) // len(spec.outputs)
        self.depth = max(layout.depth for layout in self.layouts)
        columns = len(self.signals) + len(spec.outputs)
        self.window_shape = (self.members, 2 ** max(self.depth, 1).bit_length(), columns)
        logs = (MEMORY + 3 * RECENT) * (len(self.signals) + 3)
        numbers = sum(map(_numbers, self.layouts)) + (1 + LANES) * math.prod(self.window_shape) + logs
        if numbers > limits.STATE:
            raise InputError("model", f"its state would hold {numbers:,} numbers, and the limit is {limits.STATE:,}")
        assembly = Assembly(spec, self.layouts)
        self.wiring, self.theta, self.sizes = assembly.wiring, assembly.theta, assembly.sizes
        self.cost = self.sizes["factor"] + 15 * self.sizes["theta"]
        """Arithmetic steps a sample, roughly."""
        self.may_loop = {s for s, name in enumerate(spec.inputs) if {0, 1} <= {*spec.lags[name]}}
        """The inputs whose lag 0 can give way to their lag 1."""
        self.uses_steps = bool(self.wiring.networks["in_steps"].any() or self.wiring.regressors["change"].any())
        self._work_size = (
            max(1 + len(x.regressors) + len(x.blocks) + x.size for x in self.layouts) + len(self.layouts) + self.depth
        )

    def work(self) -> Work:
        return Work(*np.zeros((len(Work._fields), self._work_size)))

    def learned(self) -> Learned:
        standings = table(state.Standing, len(self.layouts))
        standings["noise"] = standings["low_noise"] = STARTING_NOISE
        scales, outputs = table(state.Scale, len(self.signals)), len(self.spec.outputs)
        scales["step"] = 1.0
        for name, (low, high) in self.spec.ranges.items():
            scale = scales[self.signals.index(name)]
            scale.centre, scale.span, scale.fixed = (low + high) / 2, (high - low) / 2, True
        progress = table(state.Progress, 1)
        progress["review_at"] = 2
        return Learned(
            theta=self.theta.copy(),
            factor=np.zeros(self.sizes["factor"]),
            variance=self.wiring.rate.copy(),
            standings=standings,
            blends=table(state.Blend, outputs, 2),
            weights=np.full((outputs, 2, self.members), 1 / self.members),
            grams=np.zeros((outputs, 2, self.members, self.members)),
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
            traces=np.zeros(self.sizes["traces"]),
            trial_theta=np.zeros((LANES, len(self.theta))),
            trial_windows=np.zeros((LANES, *self.window_shape)),
            trial_origins=np.zeros((LANES, outputs)),
            trial_errors=np.zeros((LANES, outputs, HORIZON, self.members)),
            recent=np.zeros((RECENT, signals)),
            recent_used=np.zeros((RECENT, signals)),
            recent_predicted=np.zeros((RECENT, outputs)),
            recent_marks=table(state.Mark, RECENT),
        )


_PLANS: WeakValueDictionary[str, Plan] = WeakValueDictionary()


def plan_for(spec: Spec) -> Plan:
    """Models of one spec share a plan, which takes milliseconds to make and never changes."""
    key = spec.model_dump_json(include={*Spec.model_fields, "networks"})
    return _PLANS.get(key) or _PLANS.setdefault(key, Plan(resolve(spec)))
