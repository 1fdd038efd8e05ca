"""All that a resolved spec fixes: its members, and the parts of its state."""

from itertools import accumulate, pairwise
from weakref import WeakValueDictionary

import numpy as np

from livesysid.core.committee.kinds import KINDS
from livesysid.core.committee.state import Committee
from livesysid.core.conditioning.review import Needs
from livesysid.core.conditioning.state import Stream
from livesysid.core.errors import InputError
from livesysid.core.planning.resolve import resolve
from livesysid.core.state.parts import Part
from livesysid.schema.spec import ResolvedSpec, Spec


class Plan:
    def __init__(self, spec: ResolvedSpec) -> None:
        self.spec, self.signals = spec, spec.inputs + spec.outputs
        self.inputs, self.outputs = len(spec.inputs), len(spec.outputs)
        self.ranges = np.array([spec.ranges.get(name, (0.0, 0.0)) for name in self.signals], np.float64)
        if unknown := spec.members.keys() - {kind.name for kind in KINDS}:
            raise InputError("spec.members", f"there is no kind of member named {min(unknown)!r}")
        self.kinds = [kind(spec) for kind in KINDS]
        if not (present := [kind for kind in self.kinds if kind.count]):
            raise InputError("spec.networks", "a model needs at least one network or other member")
        present.sort(key=lambda kind: kind.anchors)
        ends = dict(zip(present, pairwise(accumulate((kind.count for kind in present), initial=0)), strict=True))
        self.seats = [slice(*ends.get(kind, (0, 0))) for kind in self.kinds]
        """Each kind's places among the members. The anchor's is the last."""
        self.members = sum(kind.count for kind in present)
        self.anchored = present[-1].anchors and self.members > 1
        self.blended = self.members - self.anchored
        networks = next(iter(spec.networks.values()), [])
        self.observer = next((n for n, net in enumerate(networks) if net.trust < 1 and len(net.blocks) == 1), 0)
        """The member that is a linear observer, or else the first."""
        self.depth = max(kind.depth for kind in present)
        self.depths = np.concatenate([kind.depths() for kind in present])
        self.lead = max(kind.lead for kind in present)
        self.cost = sum(kind.cost for kind in present)
        self.needs = Needs.together([kind.needs for kind in present])
        self.wirings = [kind.wiring for kind in self.kinds]
        self.parts = [Part(Stream, self), Part(Committee, self)]
        """Those two, and then one for each kind."""
        self.parts += [Part(kind.declared, kind, kind.prefix, kind.count > 0) for kind in self.kinds]


_PLANS: WeakValueDictionary[str, Plan] = WeakValueDictionary()


def plan_for(spec: Spec) -> Plan:
    """Models of one spec share a plan, which takes milliseconds to make and never changes."""
    key = spec.model_dump_json(include=set(ResolvedSpec.model_fields))
    return _PLANS.get(key) or _PLANS.setdefault(key, Plan(resolve(spec)))
