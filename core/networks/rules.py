"""Each rule in the user's units, as data and as a sentence."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Table, in_python
from livesysid.core.networks.network import as_placed
from livesysid.core.networks.probe import probe
from livesysid.core.networks.state import NetworkState
from livesysid.core.networks.window import lag_of
from livesysid.core.planning.assembly import Assembly
from livesysid.schema.insight import Membership, Rule, Term
from livesysid.schema.limits import MAGNITUDE

Polynomial = dict[tuple[str, ...], float]


class Slot(NamedTuple):
    """A slot's scaled value is (value − centre) / span."""

    name: str
    centre: float = 0.0
    span: float = 1.0


def _slots(assembly: Assembly, scales: Table, index: int) -> list[Slot]:
    layout, net, slots = assembly.layouts[index], assembly.wiring.networks[index], [Slot("")]
    for regressor, row in zip(layout.regressors, assembly.wiring.regressors[net.first_regressor :], strict=False):
        scale, lag = scales[net.signal if regressor.kind == "error" else row.column], in_python(lag_of)(row, scales)
        span = scale.span
        if regressor.kind == "change":
            # Under feedback, the change at lag 0 is lag 1 less itself.
            span = span * scale.step if lag == regressor.lag else 0.0
        centre = 0.0 if regressor.kind in ("change", "error") else scale.centre
        slots.append(Slot(str(regressor._replace(lag=int(lag))), float(centre), float(span)))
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


def _about(membership: Membership) -> str:
    """With digits enough to place the centre within its width, however far from zero it lies."""
    centre, width = membership.centre, membership.width
    lost = math.log10(abs(centre)) - math.log10(abs(width)) if centre and width else 0
    return f"{membership.input} is about {centre:.{min(max(6, math.ceil(lost) + 3), 17)}g} (± {width:.3g})"


def _sentence(premise: list[Membership], concludes: str, consequent: list[Term]) -> str:
    condition = " AND ".join(map(_about, premise)) or "always"
    first, *rest = consequent
    text = " × ".join([f"{first.coefficient:.6g}", *first.factors])
    for term in rest:
        text += f" {'-' if term.coefficient < 0 else '+'} " + " × ".join(
            [f"{abs(term.coefficient):.6g}", *term.factors]
        )
    return f"IF {condition} THEN {concludes} = {text}"


def rules_of(assembly: Assembly, state: NetworkState, stream: Stream, index: int, weight: float) -> Iterator[Rule]:
    layout, net = assembly.layouts[index], assembly.wiring.networks[index]
    slots, scale = _slots(assembly, stream.scales, index), stream.scales[net.signal]
    work = probe(assembly, stream, state.theta, state.windows, index).work
    theta = in_python(as_placed)(net, state.theta[net.first_parameter :], work)[: layout.size].tolist()
    unit = float(scale.span * (scale.step if net.in_steps else 1))
    for block, row in zip(layout.blocks, assembly.wiring.blocks[net.first_block :], strict=False):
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
                weight=weight,
                block=block.name,
                number=i + 1,
                premise=premise,
                concludes=concludes,
                consequent=consequent,
                text=_sentence(premise, concludes, consequent),
            )
