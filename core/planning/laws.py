"""What each learner asks of a network's tables."""

from typing import Any

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats
from livesysid.core.planning.wiring import Update
from livesysid.schema import limits
from livesysid.schema.models import Gradient, Kalman, Rates, Stable

BOXES = {"centre": (-100.0, 100.0), "width": (0.05, 100.0), "consequent": (-1e4, 1e4)}
"""What the projection keeps each kind of parameter within, on scaled signals."""


class Law:
    most_parameters = limits.PARAMETERS
    covariance = False

    def __init__(self, learner: Any) -> None:
        self.learner = learner

    def box(self, kind: str) -> tuple[float, float]:
        return BOXES[kind]

    def rates(self, kind: str, prior: Floats | float) -> Any:
        """For `Wiring.rate`. A prior of 0 fixes a parameter."""
        rate = self.learner.rate
        return (getattr(rate, kind) if isinstance(rate, Rates) else rate) * (np.asarray(prior) > 0)

    def row(self, linear: bool) -> dict[str, Any]:
        """Its fields of a `NetworkRow`, for a network that may be `linear` in its parameters."""
        raise NotImplementedError


class GradientLaw(Law):
    learner: Gradient

    def box(self, kind: str) -> tuple[float, float]:
        """The papers' baseline has no projection, only the floor that keeps a width a width."""
        return BOXES[kind][0] if kind == "width" else -limits.MAGNITUDE, limits.MAGNITUDE

    def row(self, linear: bool) -> dict[str, Any]:
        return {"learner": Update.GRADIENT}


class StableLaw(Law):
    def __init__(self, learner: Stable) -> None:
        super().__init__(learner)
        if max(dict(learner.rate).values() if isinstance(learner.rate, Rates) else [learner.rate]) > 1:
            raise InputError("model.learner.rate", "the stable law needs a rate of at most 1")

    def row(self, linear: bool) -> dict[str, Any]:
        return {"learner": Update.STABLE, "per_block": self.learner.normalisation == "block"}


class KalmanLaw(Law):
    learner: Kalman
    most_parameters = limits.KALMAN_PARAMETERS
    covariance = True

    def rates(self, kind: str, prior: Floats | float) -> Any:
        return np.maximum(self.learner.prior * prior, 1e-30)

    def row(self, linear: bool) -> dict[str, Any]:
        return {
            "learner": Update.KALMAN,
            "forgetting": self.learner.forgetting,
            "noise": self.learner.noise or 0.0,
            "wander": self.learner.wander,
            # With R near 0 a step solves the linearised equation exactly, which throws a nonlinear network about.
            "least_noise": 1e-16 if linear else 1e-6,
        }


LAWS: dict[str, type[Law]] = {"gradient": GradientLaw, "stable": StableLaw, "kalman": KalmanLaw}
