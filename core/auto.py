"""The members of the default committee. docs/accuracy.md says what each is for.

Each is linear in many lags, and most add a nonlinear part on a few. All work in units of the output's typical change.
"""

from typing import NamedTuple

from livesysid.core.choices import Choices, target
from livesysid.core.regressors import Lags
from livesysid.schema.models import Auto, DetailedBlock, Kalman, Network, Terms
from livesysid.schema.spec import Spec

OUTPUT_LAGS = 20
INPUT_LAGS = 31
ALL = 1000

Part = tuple[list[DetailedBlock], list[Terms]]
"""Blocks, and the terms that they add to the last one."""


def _summed(blocks: list[DetailedBlock]) -> Terms:
    return Terms(inputs=[block.name for block in blocks], prior=0.0, start=1.0)


def _mix(name: str, core: list[str], first: str) -> DetailedBlock:
    """A learned direction among the regressors, which starts as one of them."""
    sources = list(dict.fromkeys([*core, first]))
    start = [float(source == first) for source in sources]
    return DetailedBlock(name=name, terms=[Terms(inputs=sources, prior=0.1, start=start)])


class Polynomial(NamedTuple):
    own: int
    each_input: int
    quadratic: float
    cubic: float = 0.0
    """The priors."""
    changes: bool = False

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, self.changes, delayed=True, most=8)
        # A step in an input is many typical changes at once. Two rules make 8·tanh(x / 8), which keeps its cube in bounds.
        limits = {
            source: DetailedBlock(
                name=f"limit{n}",
                inputs=[source],
                centres=[[-1 / 16], [1 / 16]],
                widths=[1.0],
                terms=[Terms(degree=0, prior=0.0, start=[-8.0, 8.0])],
            )
            for n, source in enumerate(core, 1)
            if source.endswith(":change")
        }
        core = [limits[source].name if source in limits else source for source in core]
        terms = [Terms(inputs=core, degree=2, prior=self.quadratic)]
        if self.cubic:
            terms.append(Terms(inputs=core[: self.own + self.each_input], degree=3, prior=self.cubic))
        return [*limits.values()], terms


class LocalModels(NamedTuple):
    """Four linear models, placed by rules over two learned directions."""

    own: int
    each_input: int
    changes: bool = False
    prior: float = 0.2
    width: float = 0.6

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, self.changes, delayed=False, most=8)
        mixes = [_mix(f"mix{n}", core, source) for n, source in enumerate(choices.operating_point(), 1)]
        corners = [[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]] if len(mixes) == 2 else [[-0.7], [0.0], [0.7]]
        local = DetailedBlock(
            name="local",
            inputs=[mix.name for mix in mixes],
            centres=corners,
            widths=[self.width] * len(mixes),
            prior=0.03,
            terms=[Terms(degree=0, prior=self.prior / 2), Terms(inputs=core, prior=self.prior)],
        )
        return ([*mixes, local], [_summed([local])]) if mixes else ([], [])


class Ridges(NamedTuple):
    """Soft switches, each along a learned direction."""

    own: int
    each_input: int
    count: int = 3
    prior: float = 0.1
    centre: float = 1.5
    width: float = 0.8

    def build(self, choices: Choices) -> Part:
        core = choices.core(self.own, self.each_input, changes=True, delayed=False, most=12)
        mixes = [_mix(f"mix{n}", core, source) for n, source in enumerate(core[: self.count], 1)]
        for mix in mixes:
            mix.terms.append(Terms(degree=0, prior=0.1))
        switches = [
            DetailedBlock(
                name=f"switch{n}",
                inputs=[mix.name],
                centres=[[-self.centre], [self.centre]],
                widths=[self.width],
                terms=[Terms(degree=0, prior=self.prior)],
            )
            for n, mix in enumerate(mixes, 1)
        ]
        return [*mixes, *switches], [_summed(switches)]


class Member(NamedTuple):
    name: str
    lags: tuple[int, int, int]
    """Of its own output, of each input and of each other output, in the linear part."""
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
    wander: float = 0.0

    def build(self, choices: Choices) -> Network:
        chains = choices.linear(*self.lags, self.changes, self.delayed, most=56 if self.nonlinear else 120)
        ranked = [(regressor, n) for chain in chains for n, regressor in enumerate(chain, 1)]
        ranked += [(regressor, 1) for regressor in choices.errors() if self.errors]
        # A level's deviation is about 1/√3 spans, where a change's is 1.
        priors = [float(f"{self.prior * (1 if r.kind == 'change' else 3) / n**self.decay:.2g}") for r, n in ranked]
        blocks, terms = self.nonlinear.build(choices) if self.nonlinear else ([], [])
        linear = [Terms(degree=0, prior=self.prior), Terms(inputs=[str(r) for r, _ in ranked], prior=priors)]
        stepping = target(choices.lags, choices.output) == "change"
        return Network(
            name=self.name,
            blocks=[*blocks, DetailedBlock(name="sum", terms=linear + terms)],
            learner=Kalman(forgetting=self.forgetting, noise=self.noise, wander=self.wander),
            predicts="steps" if stepping else "level",
            trust=self.trust if stepping else 1.0,
        )


MEMBERS = [
    Member("linear-precise", (ALL, 20, 8), 100, errors=True, noise=1e-6, forgetting=0.998),
    Member("linear-delayed", (4, ALL, 4), 0.1, changes=False, errors=True),
    Member("linear-observer", (4, 4, 1), 100, decay=4, trust=0.1, noise=0.01),
    Member("linear-quick", (8, 8, 4), 0.01, delayed=True, decay=2, forgetting=0.95, wander=0.03),
    Member("quadratic", (12, 5, 4), 100, False, nonlinear=Polynomial(4, 4, 900), forgetting=1, noise=1, wander=0.03),
    Member("cubic-levels", (12, 12, 4), 100, False, nonlinear=Polynomial(3, 1, 9, 27), wander=0.03),
    Member("cubic-changes", (8, 4, 1), 100, errors=True, nonlinear=Polynomial(3, 3, 0.02, 0.003, changes=True)),
    Member("fuzzy-levels", (3, 8, 3), 100, False, errors=True, nonlinear=LocalModels(2, 2), trust=0.3),
    Member("fuzzy-changes", (4, 4, 4), 1, nonlinear=LocalModels(2, 1, changes=True), trust=0.3),
    Member("fuzzy-ridges", (20, 20, 4), 1, errors=True, nonlinear=Ridges(3, 3), trust=0.1, forgetting=0.998),
]


def design(model: Auto, spec: Spec, lags: Lags, output: str) -> list[Network]:
    return [member.build(Choices(lags, output, spec.inputs)) for member in MEMBERS]
