"""The members' rules, in the user's units."""

from livesysid.core.committee.state import STEP
from livesysid.core.runtime.engine import Engine
from livesysid.schema.insight import Rule


def rules(engine: Engine) -> list[Rule]:
    weights = engine.committee.weights[:, STEP].T
    return [
        rule for kind, state, seats in engine.members() for rule in kind.rules(state, engine.stream, weights[seats])
    ]
