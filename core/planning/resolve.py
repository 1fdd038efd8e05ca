"""Fills in what a spec leaves to defaults: every signal's lags, and each output's networks.

A new model kind is one function that designs its networks, and one line in `KINDS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from livesysid.core.errors import InputError
from livesysid.core.planning import auto
from livesysid.core.planning.choices import target
from livesysid.core.planning.regressors import Lags, Regressor, names, parse
from livesysid.schema import limits
from livesysid.schema.models import Adaptation, Arx, Block, Dafm, Fnn, Hfnn, Network
from livesysid.schema.spec import ResolvedSpec, Spec

FAN_IN = 3
"""Inputs to each block of a default hierarchy."""


def _hfnn(model: Hfnn, spec: Spec, lags: Lags, output: str) -> list[Network]:
    if model.blocks:
        if idle := [block.name for block in model.blocks if block.consequent_inputs and block.consequent == "constant"]:
            raise InputError("model.blocks", f"{idle[0]!r} has consequent_inputs, so it must be linear or polynomial")
        return [Network(name="hfnn", blocks=[*model.blocks], learner=model.learner)]
    blocks: list[Block] = []
    layer = regressors = names(lags)
    while len(layer) > FAN_IN or (not blocks and len(layer) > 1):
        size = min(FAN_IN, len(layer) - 1)
        groups = [layer[start : start + size] for start in range(0, len(layer), size)]
        added = [Block(name=f"fs{len(blocks) + n}", inputs=group) for n, group in enumerate(groups, 1)]
        blocks += added
        layer = [block.name for block in added]
    blocks.append(Block(name=f"fs{len(blocks) + 1}", inputs=layer, consequent="linear", consequent_inputs=regressors))
    return [Network(name="hfnn", blocks=[*blocks], learner=model.learner, predicts=target(lags, output))]


def _flat(model: Fnn | Dafm, spec: Spec, lags: Lags, output: str) -> list[Network]:
    block = Block(name="fs", inputs=names(lags), rules=model.rules, consequent=model.consequent, degree=model.degree)
    adaptation = None
    if isinstance(model, Dafm):
        adaptation = Adaptation(form=model.form, output_mean=model.output_mean, window=model.window)
    return [Network(name=model.kind, blocks=[block], learner=model.learner, adaptation=adaptation)]


def _arx(model: Arx, spec: Spec, lags: Lags, output: str) -> list[Network]:
    block = Block(
        name="arx", inputs=[], rules=1, consequent=model.consequent, degree=model.degree, consequent_inputs=names(lags)
    )
    return [Network(name="arx", blocks=[block], learner=model.learner, predicts=target(lags, output))]


class Kind(NamedTuple):
    design: Callable[[Any, Spec, Lags, str], list[Network]] | None
    output_lags: int
    input_lags: int
    """The largest default lags."""
    members: tuple[str, ...] = ()
    """The kinds of member that it has beside its networks."""


KINDS = {
    "auto": Kind(auto.design, auto.OUTPUT_LAGS, auto.INPUT_LAGS, ("process",)),
    "process": Kind(None, 0, 1, ("process",)),
    "hfnn": Kind(_hfnn, 3, 4),
    "fnn": Kind(_flat, 2, 2),
    "dafm": Kind(_flat, 2, 2),
    "arx": Kind(_arx, 4, 4),
}


def _lags(spec: Spec) -> Lags:
    kind, signals = KINDS[spec.model.kind], spec.outputs + spec.inputs
    defaults = {name: list(range(1, kind.output_lags + 1)) for name in spec.outputs}
    defaults |= {name: list(range(kind.input_lags + 1)) for name in spec.inputs}
    if isinstance(spec.model, Hfnn) and spec.model.blocks:
        sources = [source for b in spec.model.blocks for source in b.inputs + (b.consequent_inputs or [])]
        used = {Regressor(r.signal, lag) for source in sources if (r := parse(source, signals)) for lag in r.lags}
        if wrong := [r for r in used if not (r.signal in spec.outputs) <= r.lag <= limits.LAG]:
            message = f"{str(min(wrong))!r} is out of range: lags go up to {limits.LAG}, and an output's start at 1"
            raise InputError("model.blocks", message)
        defaults = {name: [r.lag for r in used if r.signal == name] for name in signals}
    if sum(map(len, spec.lags.values())) > limits.REGRESSORS:
        raise InputError("lags", f"a session may have at most {limits.REGRESSORS} lags in all")
    return {name: sorted(spec.lags.get(name, defaults[name])) for name in signals}


def resolve(spec: Spec) -> ResolvedSpec:
    if isinstance(spec, ResolvedSpec):
        return spec
    kind, lags = KINDS[spec.model.kind], _lags(spec)
    if kind.design not in (None, auto.design) and len(names(lags)) > limits.BLOCKS:
        raise InputError("lags", f"{spec.model.kind} takes at most {limits.BLOCKS} lags in all; name fewer in `lags`")
    networks = {output: kind.design(spec.model, spec, lags, output) for output in spec.outputs} if kind.design else {}
    fields = {name: getattr(spec, name) for name in Spec.model_fields}
    return ResolvedSpec(**{**fields, "lags": lags, "networks": networks, "members": {x: {} for x in kind.members}})
