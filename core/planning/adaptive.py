"""How a `dafm`'s layout differs: one plain block, with ȳ as a last regressor and w2 as a fourth run of parameters."""

from typing import Any

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.planning.blocks import FIELD, AnyBlock
from livesysid.core.planning.laws import BOXES
from livesysid.core.planning.layout import Layout
from livesysid.core.planning.parameters import PREMISE_PRIOR, Run, evenly
from livesysid.core.planning.regressors import Regressor
from livesysid.schema.models import Adaptation, Block, Network
from livesysid.schema.spec import ResolvedSpec

NO_FADING = 2**62


class AdaptiveLayout(Layout):
    def __init__(self, spec: ResolvedSpec, output: str, network: Network, adaptation: Adaptation) -> None:
        self.published = adaptation.form == "published"
        self.mean_of = 0 if adaptation.output_mean == "all" else adaptation.output_mean
        """δ, or 0 if there is none."""
        self.moments = adaptation.window or NO_FADING
        super().__init__(spec, output, network)

    def _find_regressors(self, spec: ResolvedSpec) -> None:
        super()._find_regressors(spec)
        if len(self.blocks) > 1 or not isinstance(self.blocks[0], Block) or any(r.kind for r in self.regressors):
            raise InputError(FIELD, "a dafm has one plain block")
        self.regressors.append(Regressor(self.output, max(self.mean_of, 1), "" if self.mean_of == 1 else "mean"))

    def _size(self, block: AnyBlock) -> int:
        return super()._size(block) + block.rules * (len(block.inputs) + (not self.published))

    @property
    def traced(self) -> int:
        return 0

    def row(self) -> dict[str, Any]:
        return super().row() | {"adaptive": True, "published": self.published, "mean_of": self.mean_of}

    def terms(self, block: AnyBlock) -> list[tuple[int, ...]]:
        mean, others = (len(self.regressors),), super().terms(block)[1:]
        return [mean, *others] if self.published else [(), mean, *others]

    def runs(self, block: AnyBlock, random: np.random.RandomState) -> list[Run]:
        """v, w1, u and w2. Centred rules start by tiling the signals' range, and by concluding about ȳ."""
        premise, terms, least = (block.rules, len(block.inputs)), len(self.terms(block)), BOXES["width"][0]
        if self.published:
            v, w1, w2 = random.uniform(least, 1, (3, *premise))
            u = random.uniform(0, 1, (block.rules, terms))
        else:
            # On a signal that fills −1 to 1 evenly, s² is 1/3. The outer rules must reach its ends, at ±1.73 s.
            v = 2 * np.array([evenly(block.rules, random) for _ in block.inputs]).T
            spread = max(len(block.inputs), 5) / block.rules ** (2 / max(len(block.inputs), 1))
            w2 = np.full(premise, 0.1)
            w1 = np.clip(spread / (1 / 3 + w2), *BOXES["width"])
            u = np.zeros((block.rules, terms))
            u[:, 0], u[:, 1] = random.uniform(-0.1, 0.1, block.rules), 1.0
        premises = [Run(kind, start, PREMISE_PRIOR) for kind, start in (("centre", v), ("width", w1), ("width", w2))]
        return [*premises[:2], Run("consequent", u, 1), premises[2]]
