"""Each rule in the user's units, as data and as a sentence."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from livesysid.core.insight.probe import probe
from livesysid.core.planning.layout import Layout
from livesysid.core.runtime.engine import Engine
from livesysid.core.state.tables import STEP
from livesysid.schema.insight import Membership, Rule, Term
from livesysid.schema.limits import MAGNITUDE

Polynomial = dict[tuple[str, ...], float]


class Slot(NamedTuple):
    """A slot's scaled value is (value − centre) / span."""

    name: str
    centre: float = 0.0
    span: float = 1.0


def _slots(engine: Engine, layout: Layout) -> list[Slot]:
    slots = [Slot("")]
    for regressor in layout.regressors:
        scale = engine.learned.scales[engine.plan.signals.index(regressor.signal)]
        span = scale.span * scale.step if regressor.kind == "change" else scale.span
        if scale.looped and not regressor.lag:
            regressor, span = regressor._replace(lag=1), 0.0 if regressor.kind else span
        slots.append(Slot(str(regressor), 0.0 if regressor.kind else float(scale.centre), float(span)))
    if layout.network.adaptation and layout.mean_of != 1:
        slots[-1] = slots[-1]._replace(name=f"mean({layout.output})")
    return slots + [Slot(block.name) for block in layout.blocks]


def _expand(coefficient: float, factors: list[Slot]) -> Iterator[tuple[tuple[str, ...], float]]:
    """The terms of coefficient × Π (factor − centre) / span."""
    if not factors:
        yield (), coefficient
    elif factors[0].span:
        for names, rest in _expand(coefficient / factors[0].span, factors[1:]):
            yield tuple(sorted((factors[0].name, *names))), rest
            yield names, -factors[0].centre * rest


def _bounded(value: float) -> float:
    """Cubing an extreme scale can overflow, and JSON has no Infinity."""
    return 0.0 if math.isnan(value) else min(max(value, -(MAGNITUDE**3)), MAGNITUDE**3)


def _sentence(premise: list[Membership], concludes: str, consequent: list[Term]) -> str:
    condition = " AND ".join(f"{m.input} is about {m.centre:.6g} (± {m.width:.3g})" for m in premise) or "always"
    first, *rest = consequent
    text = " × ".join([f"{first.coefficient:.6g}", *first.factors])
    for term in rest:
        text += f" {'-' if term.coefficient < 0 else '+'} " + " × ".join(
            [f"{abs(term.coefficient):.6g}", *term.factors]
        )
    return f"IF {condition} THEN {concludes} = {text}"


def _rules(engine: Engine, index: int) -> Iterator[Rule]:
    layout, net = engine.plan.layouts[index], engine.plan.wiring.networks[index]
    slots, scale = _slots(engine, layout), engine.learned.scales[net.signal]
    placed = probe(engine, engine.live.windows, engine.clock.tick, index)[1].placed
    theta = (placed if net.adaptive else engine.learned.theta[net.first_parameter :])[: layout.size].tolist()
    unit = float(scale.span * (scale.step if net.in_steps else 1))
    for block, row in zip(layout.blocks, engine.plan.wiring.blocks[net.first_block :], strict=False):
        last, terms = block is layout.blocks[-1], layout.terms(block)
        for i in range(block.rules):
            premise = []
            for at, source in enumerate(block.inputs, i * len(block.inputs)):
                slot = slots[layout.slots[source]]
                centre, width = slot.centre + slot.span * theta[row.centres + at], slot.span * theta[row.widths + at]
                premise.append(Membership(input=slot.name, centre=_bounded(centre), width=_bounded(width)))
            polynomial: Polynomial = defaultdict(float, {(): 0.0})
            if last and net.predicts_change:
                polynomial[(f"{layout.output}@1",)] = 1.0
            elif last:
                polynomial[()] = float(scale.centre)
            for at, term in enumerate(terms, int(row.consequents) + i * len(terms)):
                for names, part in _expand(theta[at] * (unit if last else 1), [slots[s] for s in term]):
                    polynomial[names] += part
            consequent = [Term(factors=list(names), coefficient=_bounded(c)) for names, c in polynomial.items()]
            concludes = layout.output if last else block.name
            yield Rule(
                output=layout.output,
                member=layout.network.name,
                weight=engine.learned.weights[index // engine.plan.members, STEP, net.member],
                block=block.name,
                number=i + 1,
                premise=premise,
                concludes=concludes,
                consequent=consequent,
                text=_sentence(premise, concludes, consequent),
            )


def rules(engine: Engine) -> list[Rule]:
    return [rule for index in range(len(engine.plan.layouts)) for rule in _rules(engine, index)]
