"""An acyclic hierarchy of blocks, and back-propagation through it (Yu and Moreno-Armendariz, 2005)."""

from livesysid.core.block import conclude, differentiate, fire
from livesysid.core.jit import Floats, Table, entry, kernel
from livesysid.core.networks import dafm
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work, unit


@kernel
def respond(
    net: NetworkRow, wiring: Wiring, scales: Table, signals: Table, theta: Floats, window: Floats, tick: int, work: Work
) -> float:
    """ŷ for the sample at `tick`, from the network's own θ and its member's window."""
    wrap = len(window) - 1
    work.value[0] = 1.0
    for r in range(net.regressors):
        regressor = wiring.regressors[net.first_regressor + r]
        lag = regressor.lag if regressor.lag or not scales[regressor.column].looped else 1
        value = window[(tick - lag) & wrap, regressor.column]
        if regressor.change:
            value = (value - window[(tick - regressor.lag - 1) & wrap, regressor.column]) / scales[
                regressor.column
            ].step
        work.value[1 + r] = value
    if net.adaptive:
        work.value[net.regressors] = dafm.output_mean(net, scales[net.signal], signals[net.signal], window, tick)
        dafm.place(net, wiring, scales, signals, theta, work)
        theta = work.placed
    for b in range(net.first_block, net.first_block + net.blocks):
        fire(wiring.blocks[b], wiring, theta, work)
        conclude(wiring.blocks[b], wiring, theta, work)
    output: float = unit(net, scales) * work.value[net.regressors + net.blocks]
    return output + window[(tick - 1) & wrap, net.signal] if net.predicts_change else output


@kernel
def backpropagate(
    net: NetworkRow, wiring: Wiring, scales: Table, signals: Table, theta: Floats, work: Work, to_regressors: bool
) -> None:
    """After `respond`: g = ∂ŷ/∂θ, the blocks' slopes s_p = ∂ŷ/∂ŷ_p and, if asked, the regressors' slopes."""
    last = net.regressors + net.blocks
    for slot in range(last):
        work.slope[slot] = 0.0
    work.slope[last] = unit(net, scales)
    for b in range(net.first_block + net.blocks - 1, net.first_block - 1, -1):
        block = wiring.blocks[b]
        differentiate(block, wiring, work.placed if net.adaptive else theta, work, to_regressors or block.reads_blocks)
    if net.adaptive:
        dafm.chain(net, wiring, scales, signals, theta, work)


@entry
def evaluate(
    wiring: Wiring, scales: Table, signals: Table, theta: Floats, windows: Floats, tick: int, index: int, work: Work
) -> float:
    """One network's ŷ, leaving its gradient and all its slopes in `work`."""
    net = wiring.networks[index]
    output = respond(net, wiring, scales, signals, theta[net.first_parameter :], windows[net.member], tick, work)
    backpropagate(net, wiring, scales, signals, theta[net.first_parameter :], work, True)
    return output
