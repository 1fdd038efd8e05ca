"""An acyclic hierarchy of blocks, and back-propagation through it (Yu and Moreno-Armendariz, 2005)."""

from livesysid.core.block import conclude, differentiate, fire
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, kernel, view
from livesysid.core.networks import dafm
from livesysid.core.networks.window import at, read
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work, unit


@view
def as_placed(net: NetworkRow, theta: Floats, work: Work) -> Floats:
    """The parameters as the blocks read them, after `respond`."""
    return work.placed if net.adaptive else theta


@kernel
def respond(
    net: NetworkRow, wiring: Wiring, stream: Stream, theta: Floats, window: Floats, tick: int, work: Work
) -> float:
    """ŷ for the sample at `tick`, from the network's own θ and its member's window."""
    work.value[0] = 1.0
    for r in range(net.regressors):
        work.value[1 + r] = read(net, wiring.regressors[net.first_regressor + r], stream, window, tick)
    if net.adaptive:
        dafm.place(net, wiring, stream, theta, work)
    theta = as_placed(net, theta, work)
    for b in range(net.first_block, net.first_block + net.blocks):
        fire(wiring.blocks[b], wiring, theta, work)
        conclude(wiring.blocks[b], wiring, theta, work)
    output: float = unit(net, stream.scales) * work.value[net.regressors + net.blocks]
    return output + window[at(window, tick - 1), net.signal] if net.predicts_change else output


@kernel
def backpropagate(
    net: NetworkRow, wiring: Wiring, stream: Stream, theta: Floats, work: Work, to_regressors: bool
) -> None:
    """After `respond`: g = ∂ŷ/∂θ, the blocks' slopes s_p = ∂ŷ/∂ŷ_p and, if asked, the regressors' slopes."""
    last = net.regressors + net.blocks
    for slot in range(last):
        work.slope[slot] = 0.0
    work.slope[last] = unit(net, stream.scales)
    for b in range(net.first_block + net.blocks - 1, net.first_block - 1, -1):
        block = wiring.blocks[b]
        differentiate(block, wiring, as_placed(net, theta, work), work, to_regressors or block.reads_blocks)
    if net.adaptive:
        dafm.chain(net, wiring, stream, theta, work)
