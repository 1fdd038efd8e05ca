"""The members of the default committee. docs/accuracy.md says what each is for.

Each is linear in many lags, and most add a nonlinear part on a few. All work in units of the output's typical change.
"""

from collections.abc import Iterable
from itertools import product, repeat
from typing import NamedTuple

from livesysid.core.planning.choices import Choices, target
from livesysid.core.planning.regressors import Lags
from livesysid.schema.models import Auto, DetailedBlock, Kalman, Network, Terms
from livesysid.schema.spec import Spec

OUTPUT_LAGS = 20
INPUT_LAGS = 63
ALL = 1000

Part = tuple[list[DetailedBlock], list[Terms]]
"""Blocks, and the terms that they add to the last one."""


def _size(source: str) -> float:
    """What brings a regressor to a deviation of about 1. A change has that already, and a level has 1/√3 spans."""
    return 1.0 if source.endswith(":change") else 1.73


def _linear(sources: list[str], priors: Iterable[float]) -> Terms:
    priors = [float(f"{prior * _size(source) ** 2:.2g}") for source, prior in zip(sources, priors, strict=False)]
    return Terms(inputs=sources, prior=priors)


def _summed(blocks: list[DetailedBlock]) -> Terms:
    return Terms(inputs=[block.name for block in blocks], prior=0.0, start=1.0)


def _mix(name: str, core: list[str], first: str, prior: float) -> DetailedBlock:
    """A learned direction among the regressors, which starts as one of them."""
    terms = _linear(list(dict.fromkeys([*core, first])), repeat(prior))
    terms.start = [_size(source) * (source == first) for source in terms.inputs]
    return DetailedBlock(name=name, terms=[terms])


def _switch(name: str, source: str, centre: float, constants: Terms) -> DetailedBlock:
    """Two fixed rules, which pass from one constant to the other as tanh(2·centre·x)."""
    return DetailedBlock(name=name, inputs=[source], centres=[[-centre], [centre]], widths=[1.0], terms=[constants])


class Polynomial(NamedTuple):
    own: int
    each_input: int
    quadratic_prior: float
    cubic_prior: float = 0.0
    changes: bool = False

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, self.changes, delayed=True, most=8)
        limits = []
        if self.changes:
            # A step in an input is many typical changes at once. 8·tanh(x / 8) keeps its cube in bounds.
            ends = Terms(degree=0, prior=0.0, start=[-8.0, 8.0])
            limits = [_switch(f"limit{n}", source, _size(source) / 16, ends) for n, source in enumerate(core, 1)]
            core = [limit.name for limit in limits]
        terms = [Terms(inputs=core, degree=2, prior=self.quadratic_prior)]
        if self.cubic_prior:
            terms.append(Terms(inputs=core[: self.own + self.each_input], degree=3, prior=self.cubic_prior))
        return limits, terms


class LocalModels(NamedTuple):
    """Four linear models, placed by rules over two learned directions."""

    own: int
    each_input: int
    changes: bool = False
    prior: float = 0.1
    premises: float = 0.03
    """The prior of the directions and of the rules' places."""

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, self.changes, delayed=False, most=8)
        mixes = [_mix(f"mix{n}", core, source, self.premises) for n, source in enumerate(choices.operating_point(), 1)]
        local = DetailedBlock(
            name="local",
            inputs=[mix.name for mix in mixes],
            centres=[list(corner) for corner in product((-0.85, 0.85), repeat=len(mixes))],
            widths=[1.0] * len(mixes),
            prior=self.premises,
            terms=[Terms(degree=0, prior=self.prior), _linear(core, repeat(self.prior))],
        )
        return [*mixes, local], [_summed([local])]


class Ridges(NamedTuple):
    """Soft switches, each along a learned direction."""

    own: int
    each_input: int
    ridges: int = 3
    prior: float = 0.1
    premises: float = 0.03
    """The prior of the directions."""

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, changes=True, delayed=False, most=12)
        mixes = [_mix(f"mix{n}", core, source, self.premises) for n, source in enumerate(core[: self.ridges], 1)]
        for mix in mixes:
            mix.terms.append(Terms(degree=0, prior=self.premises))
        heights = Terms(degree=0, prior=self.prior)
        switches = [_switch(f"switch{n}", mix.name, 1.5, heights) for n, mix in enumerate(mixes, 1)]
        return [*mixes, *switches], [_summed(switches)]


class Reach(NamedTuple):
    """How many lags the linear part takes of its own output, of each input and of each other output."""

    own: int
    each_input: int
    each_other: int


class Member(NamedTuple):
    name: str
    lags: Reach
    prior: float
    changes: bool = True
    errors: bool = False
    delayed: bool = False
    """Leaves out lag 0, through which a quick learner would pick up a controller's law before rest is noticed."""
    decay: float = 0.0
    """The prior of a signal's nth lag is divided by n to this power."""
    nonlinear: Polynomial | LocalModels | Ridges | None = None
    trust: float = 1.0
    forgetting: float = 0.9995
    noise: float | None = None
    """An observer learns through its own estimates. With little noise assumed, its steps make that chaotic."""
    wander: float = 0.0

    def build(self, choices: Choices) -> Network:
        chains = choices.linear(*self.lags, self.changes, self.delayed, most=56 if self.nonlinear else 120)
        ranked = [(regressor, n) for chain in chains for n, regressor in enumerate(chain, 1)]
        ranked += [(regressor, 1) for regressor in choices.errors() if self.errors]
        linear = _linear([str(regressor) for regressor, _ in ranked], (self.prior / n**self.decay for _, n in ranked))
        blocks, terms = self.nonlinear.build(choices) if self.nonlinear else ([], [])
        stepping = target(choices.lags, choices.output) == "change"
        return Network(
            name=self.name,
            blocks=[*blocks, DetailedBlock(name="sum", terms=[Terms(degree=0, prior=self.prior), linear, *terms])],
            learner=Kalman(forgetting=self.forgetting, noise=self.noise, wander=self.wander),
            predicts="steps" if stepping else "level",
            trust=self.trust if stepping else 1.0,
        )


MEMBERS = [
    Member(
        "linear-precise",
        Reach(own=ALL, each_input=20, each_other=8),
        prior=100,
        errors=True,
        noise=1e-6,
        forgetting=0.998,
    ),
    Member("linear-delayed", Reach(own=4, each_input=ALL, each_other=4), prior=3, changes=False, errors=True, decay=1),
    Member("linear-observer", Reach(own=4, each_input=4, each_other=1), prior=100, decay=4, trust=0.1, noise=3),
    Member(
        "linear-quick",
        Reach(own=8, each_input=8, each_other=4),
        prior=0.01,
        delayed=True,
        decay=2,
        forgetting=0.95,
        wander=0.03,
    ),
    Member(
        "quadratic",
        Reach(own=12, each_input=5, each_other=4),
        prior=100,
        changes=False,
        nonlinear=Polynomial(own=4, each_input=4, quadratic_prior=900),
        forgetting=1,
        noise=1,
        wander=0.03,
    ),
    Member(
        "cubic-levels",
        Reach(own=12, each_input=12, each_other=4),
        prior=100,
        changes=False,
        nonlinear=Polynomial(own=3, each_input=1, quadratic_prior=9, cubic_prior=27),
        wander=0.03,
    ),
    Member(
        "cubic-changes",
        Reach(own=8, each_input=4, each_other=1),
        prior=100,
        errors=True,
        nonlinear=Polynomial(own=3, each_input=3, quadratic_prior=0.01, cubic_prior=0.001, changes=True),
    ),
    Member(
        "fuzzy-levels",
        Reach(own=3, each_input=8, each_other=3),
        prior=100,
        changes=False,
        errors=True,
        nonlinear=LocalModels(own=2, each_input=2),
        trust=0.3,
        noise=10,
    ),
    Member(
        "fuzzy-changes",
        Reach(own=4, each_input=4, each_other=4),
        prior=1,
        nonlinear=LocalModels(own=2, each_input=1, changes=True),
        trust=0.3,
        noise=3,
    ),
    Member(
        "fuzzy-ridges",
        Reach(own=20, each_input=20, each_other=4),
        prior=1,
        errors=True,
        nonlinear=Ridges(own=3, each_input=3),
        trust=0.3,
        forgetting=0.998,
        noise=10,
    ),
    Member(
        "linear-tracking",
        Reach(own=8, each_input=8, each_other=4),
        prior=0.1,
        errors=True,
        decay=2,
        forgetting=0.99,
        wander=0.003,
    ),
]


def design(model: Auto, spec: Spec, lags: Lags, output: str) -> list[Network]:
    return [member.build(Choices(lags, output, spec.inputs)) for member in MEMBERS]
