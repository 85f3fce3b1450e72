"""The coarse layer's features: broad ridges across all inputs, and a switch on each single one.

z = (x - mean) / spread
ridge_i = exp(-(a_i . z + b_i)^2 / 2)
switch_j = u / sqrt(1 + u^2),  u = k_j ((x_j - pivot_j) / spread_j - c_j)
phi = (ridges, 1, z, switches)
"""

import math
from functools import cache

import numpy as np

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros, to_blocks
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, maximum, minimum, sqrt, total
from streamllm.compiled.runtime.views import flat, store
from streamllm.compiled.vectors import clip, exp

RIDGE_BLOCKS = 4
N_RIDGES = RIDGE_BLOCKS * WIDTH
CONSTANT, LINEAR = N_RIDGES, N_RIDGES + 1  # These are places in phi. The switches come last.
EXTENT = 6.0  # z is clipped here, so the map is flat far from the data.
FIRST_LENGTH = 0.42  # A ridge's a starts with about this length.
FIRST_SHARPNESS = 20.0  # Each k starts here.


@cache
def first_ridges(n_inputs: int) -> dict[str, Blocks]:
    random = np.random.RandomState(0)  # Its numbers are the same in every NumPy release.
    direction = random.normal(0.0, FIRST_LENGTH / math.sqrt(n_inputs), (N_RIDGES, n_inputs))
    fineness = np.arange(1, N_RIDGES + 1) ** (1 / n_inputs)  # Few inputs allow narrower ridges.
    direction, bias = direction * fineness[:, None], random.uniform(-fineness, fineness)
    return {"direction": to_blocks(direction).swapaxes(0, 1), "bias": to_blocks(bias)}


class Features(State):
    direction: Blocks  # a: (inputs, ridge blocks)
    bias: Blocks  # b: (ridge blocks,)
    sharpness: Blocks  # k: (input blocks,)
    threshold: Blocks  # c: it is not learned, so it is 0 unless a snapshot says otherwise

    def __init__(self, n_inputs: int) -> None:
        zeros = lane_zeros(blocks_for(n_inputs))
        super().__init__(
            **first_ridges(n_inputs), sharpness=zeros + FIRST_SHARPNESS, threshold=zeros
        )

    @inline
    def n_slope_blocks(self) -> int:
        return RIDGE_BLOCKS + len(self.sharpness)

    @inline
    def switch_argument(self, scale: Scale, x: Blocks, b: int) -> Lanes:
        """u. The pivot is 0, where friction switches, or the mean of an input far from 0."""
        remoteness = 0.5 * (abs(scale.mean[b]) * scale.inverse[b] - 0.5 * EXTENT)
        pivot = scale.mean[b] * minimum(maximum(remoteness, 0.0), 1.0)
        side = clip((x[b] - pivot) * scale.inverse[b], 1e6)
        return self.sharpness[b] * (side - self.threshold[b])

    @routine
    def evaluate(self, scale: Scale, x: Blocks, features: Blocks, slopes: Blocks) -> None:
        """Fill `features`, which has a block to spare, with phi.

        `slopes` gets the derivative of each ridge and then each switch by its own argument.
        """
        n_inputs, phi = len(self.direction), flat(features)
        features[len(features) - 2] = broadcast(0.0)
        phi[CONSTANT] = 1.0
        for b in range(len(self.sharpness)):
            store(phi, LINEAR + WIDTH * b, clip((x[b] - scale.mean[b]) * scale.inverse[b], EXTENT))
        for b in range(len(self.sharpness)):
            u = self.switch_argument(scale, x, b)
            root = 1.0 / sqrt(1.0 + u * u)
            store(phi, LINEAR + n_inputs + WIDTH * b, u * root)
            slopes[RIDGE_BLOCKS + b] = root * root * root
        a0, a1, a2, a3 = self.bias[0], self.bias[1], self.bias[2], self.bias[3]
        for j in range(n_inputs):  # Four sums side by side do not wait for each other.
            a, z = self.direction[j], phi[LINEAR + j]
            a0, a1, a2, a3 = a0 + a[0] * z, a1 + a[1] * z, a2 + a[2] * z, a3 + a[3] * z
        slopes[0], slopes[1], slopes[2], slopes[3] = a0, a1, a2, a3
        for b in range(RIDGE_BLOCKS):
            across = slopes[b]
            features[b] = exp(-0.5 * across * across, -30.0)  # Products of less turn denormal.
            slopes[b] = -across * features[b]

    @inline
    def derivative(self, phi: Blocks, slopes: Blocks, weight: Blocks, j: int) -> float:
        """d (weight . phi) / d z_j"""
        of_ridges = broadcast(0.0)
        for b in range(RIDGE_BLOCKS):
            of_ridges += weight[b] * slopes[b] * self.direction[j, b]
        of_switch = flat(weight)[LINEAR + len(self.direction) + j] * flat(slopes)[N_RIDGES + j]
        is_clipped = abs(flat(phi)[LINEAR + j]) == EXTENT
        of_z = 0.0 if is_clipped else total(of_ridges) + flat(weight)[LINEAR + j]
        return of_z + flat(self.sharpness)[j] * of_switch
