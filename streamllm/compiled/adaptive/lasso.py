"""Keeps the coarse layer simple: a weight that the data do not need goes to 0.

Each output has its own lasso, which the shared P could not express. A joint's friction depends on
its own speed, and not on the others'.
"""

from streamllm.compiled.adaptive.arithmetic import TINY
from streamllm.compiled.adaptive.kalman import Kalman
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import routine, stack_lanes
from streamllm.compiled.runtime.views import flat

SPARSITY = 13.0  # The lasso is this many times as strong as the filter's noise.
SMALL_WEIGHT = 0.036  # A weight of fewer spreads is small, and is pulled only in proportion.
BLUNTING = 0.17  # A switch with only small weights loses this share of its sharpness in each round.


@routine
def shrink(kalman: Kalman, weight: Blocks, i: int, inverse: Blocks, noise: float) -> float:
    """Observe that feature i's weights are 0, the more firmly the smaller each is.

    Returns the share of its sharpness that the feature keeps, if it is a switch. A sharp one that
    is of no use would put a spike into the slope.
    """
    column, strength, largest = stack_lanes(weight.shape[1]), SPARSITY * noise, 0.0
    kalman.read_column(i, column)
    for k in range(len(weight)):
        w = flat(weight[k])[i]
        size = abs(w) * flat(inverse)[k]
        step = w * strength / (size + SMALL_WEIGHT + strength * flat(column)[i])
        if abs(w) < TINY:
            flat(weight[k])[i] = step = 0.0
        for b in range(len(column)):
            weight[k, b] -= column[b] * step
        largest = max(largest, size)
    return 1.0 - BLUNTING / (1.0 + (largest / SMALL_WEIGHT) ** 4)
