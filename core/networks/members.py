"""The networks as a kind of member. A member is one network for each output, and they share a window."""

import math

import numpy as np

from livesysid.core.conditioning.review import Needs
from livesysid.core.conditioning.state import MEMORY, RECENT, Stream
from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, Table
from livesysid.core.member import LANES, Kernels, Members, Report, Tangent
from livesysid.core.networks.observing import enter, is_trained, observe
from livesysid.core.networks.rules import rules_of
from livesysid.core.networks.running import fork, run
from livesysid.core.networks.state import NetworkState
from livesysid.core.networks.tangent import tangent_of
from livesysid.core.planning.assembly import Assembly, lay_out
from livesysid.core.planning.wiring import Form, Wiring, Work
from livesysid.schema import limits
from livesysid.schema.insight import Rule
from livesysid.schema.spec import ResolvedSpec


class Networks(Members):
    name = "networks"
    declared = NetworkState
    kernels = Kernels(observe, fork, run, enter, is_trained)

    def __init__(self, spec: ResolvedSpec) -> None:
        super().__init__(spec)
        if self.count:
            raise InputError("spec.members", "networks belong in `networks`")
        self.layouts = layouts = lay_out(spec)
        self.count = len(layouts) // self.outputs
        self.depth = max((layout.depth for layout in layouts), default=0)
        self.window_shape = (self.count, 2 ** max(self.depth, 1).bit_length(), self.inputs + 2 * self.outputs)
        self._check_size()
        self.assembly = assembly = Assembly(spec, layouts)
        self.theta, self.sizes = assembly.theta, assembly.sizes
        self.cost = self.sizes["factor"] + 15 * self.sizes["theta"]
        rows, forms = self.wiring.networks, self.wiring.regressors["form"]
        self.needs = Needs(
            may_loop=frozenset(s for s, name in enumerate(spec.inputs) if {0, 1} <= {*spec.lags.get(name, ())}),
            resettling=bool(rows["in_steps"].any() or (forms == Form.CHANGE).any()),
            about_zero=bool(rows["published"][:1].any()),
            moments=max((layout.moments for layout in layouts), default=0),
        )

    def _check_size(self) -> None:
        """Before anything large is built."""
        logs = (MEMORY + 3 * RECENT) * (self.inputs + self.outputs + 3)
        numbers = logs + (1 + LANES) * math.prod(self.window_shape)
        numbers += sum(x.law.covariance * x.size**2 // 2 + (2 + LANES + x.traced) * x.size for x in self.layouts)
        if numbers > limits.STATE:
            raise InputError("model", f"its state would hold {numbers:,} numbers, and the limit is {limits.STATE:,}")

    @property
    def prefix(self) -> str:
        return ""

    @property
    def wiring(self) -> Wiring:
        return self.assembly.wiring

    def work(self) -> Work:
        return self.assembly.work()

    def _by_seat(self, by_network: Table) -> Table:
        return by_network.reshape(self.outputs, self.count).T

    def depths(self) -> Table:
        return self._by_seat(self.wiring.networks["depth"])

    def updates(self, state: NetworkState) -> Table:
        return self._by_seat(state.innovations["trained"])

    def tangent(self, state: NetworkState, stream: Stream, u: Floats, shares: Floats) -> Tangent:
        return tangent_of(self.assembly, state, stream, u, shares)

    def report(self, state: NetworkState, member: int, output: int) -> Report:
        index = output * self.count + member
        net, network, record = self.wiring.networks[index], self.layouts[index].network, state.records[index]
        return Report(
            name=network.name,
            learner=network.learner.kind,
            updates=record.updates,
            parameters=net.parameters,
            parameter_norm=math.hypot(*state.theta[net.first_parameter :][: net.parameters]),
            dropped=record.dropped,
            projections=record.projections,
            step_gain=record.gain,
            largest_step_gain=record.largest_gain,
            learning_rate=record.rate,
        )

    def rules(self, state: NetworkState, stream: Stream, weights: Floats) -> list[Rule]:
        by_network = np.ravel(weights.T).tolist()
        return [
            rule for n, weight in enumerate(by_network) for rule in rules_of(self.assembly, state, stream, n, weight)
        ]
