"""The members of the default committee."""

from typing import Literal

from livesysid.core.regressors import Lags, names
from livesysid.schema.models import Auto, Block, Kalman, Network

OUTPUT_LAGS = 24
INPUT_LAGS = 24


def target(lags: Lags, output: str) -> Literal["level", "change"]:
    """A network that may use y(k − 1) predicts the change from it, so that it starts as well as repeating it does."""
    return "change" if 1 in lags[output] else "level"


def design(model: Auto, lags: Lags, output: str) -> list[Network]:
    def first(count: int) -> list[str]:
        return names({name: chosen[: max(1, min(count, 100 // len(lags)))] for name, chosen in lags.items()})

    def linear(count: int, forgetting: float) -> Network:
        block = Block(name="arx", inputs=[], rules=1, consequent="linear", consequent_inputs=first(count))
        learner = Kalman(forgetting=forgetting, prior=10)
        return Network(name=f"linear-{count}", blocks=[block], learner=learner, predicts=target(lags, output))

    return [linear(2, 0.99), linear(4, 0.999), linear(8, 0.999), linear(24, 1)]
