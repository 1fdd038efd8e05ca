"""The members' rules, in the user's units."""

from livesysid.core.committee.state import STEP, member_weights
from livesysid.core.runtime.engine import Engine
from livesysid.schema.insight import Rule


def rules(engine: Engine) -> list[Rule]:
    weights = member_weights(engine.committee, STEP, engine.plan.anchored).T
    return [
        rule for kind, state, seats in engine.members() for rule in kind.rules(state, engine.stream, weights[seats])
    ]
