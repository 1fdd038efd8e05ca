"""The networks' state. Most arrays hold all networks end to end, at the offsets that their wiring gives."""

from typing import Annotated, NamedTuple

from livesysid.core.conditioning.innovations import Innovations
from livesysid.core.conditioning.scale import LIMIT
from livesysid.core.jit import Floats, Table, view
from livesysid.core.learners.state import RECORDED, Parameters, Record
from livesysid.core.member import LANES
from livesysid.core.planning.wiring import NetworkRow, own
from livesysid.core.state.fields import LIVE, REBUILT, REFINED, RELEARNED, Field, Life, Square


class NetworkRecord(Record):
    tracing: Annotated[int, Field(REBUILT, high=lambda nets: nets.wiring.networks["traced"])]
    """Samples until the network's traces are all zero."""


_Error = Annotated[float, Field(low=-(LIMIT**3), high=LIMIT**3)]


class Offset:
    """Running means of a frozen network's errors. They are 0 while it learns."""

    missed: _Error
    """y − ŷ."""
    fed_back: _Error
    """The part of that which its lags keep."""
    variance: Square


def _clear(mine: Table, other: Table) -> None:
    mine[...] = 0


class NetworkState(NamedTuple):
    theta: Annotated[
        Floats,
        Field(
            REFINED,
            lambda nets: nets.theta.shape,
            start=lambda nets: nets.theta,
            low=lambda nets: nets.wiring.floor,
            high=lambda nets: nets.wiring.ceiling,
        ),
    ]
    factor: Annotated[Floats, Field(RELEARNED, lambda nets: (nets.sizes["factor"],))]
    variance: Annotated[
        Floats,
        Field(
            RELEARNED,
            lambda nets: nets.theta.shape,
            start=lambda nets: nets.wiring.rate,
            low=0,
            high=lambda nets: nets.wiring.rate,
        ),
    ]
    """With `factor`, the covariances. See `Parameters`."""
    innovations: Annotated[Table, Field(RELEARNED, lambda nets: (len(nets.layouts),), Innovations, stored="standings")]
    records: Annotated[Table, Field(RECORDED, lambda nets: (len(nets.layouts),), NetworkRecord)]
    windows: Annotated[Floats, Field(REBUILT, lambda nets: nets.window_shape, low=-(LIMIT**2), high=LIMIT**2)]
    """By member, tick and column: rings of scaled values, with the member's own estimates where none was measured."""
    traces: Annotated[Floats, Field(REBUILT, lambda nets: (nets.sizes["traces"],))]
    """∂estimate/∂θ for the estimates in the windows."""
    trial_theta: Annotated[Floats, Field(LIVE, lambda nets: (LANES, len(nets.theta)), per_run=True)]
    trial_windows: Annotated[Floats, Field(LIVE, lambda nets: (LANES, *nets.window_shape), per_run=True)]
    offsets: Annotated[Table, Field(Life(restore=_clear), lambda nets: (len(nets.layouts),), Offset)]
    trial_offsets: Annotated[Floats, Field(LIVE, lambda nets: (LANES, len(nets.layouts), 2), per_run=True)]


@view
def parameters_of(net: NetworkRow, state: NetworkState) -> Parameters:
    return Parameters(own(net, state.theta), state.factor[net.first_factor :], own(net, state.variance))
