"""The fine layer: local units that cover the ground seen, and add what the coarse layer leaves.

    d_i = sum_j r_j ((x_j - c_ij) / spread_j)^2
    g_i = max(1 - d_i / radius^2, 0)^3
    fine(x) = shrinkage sum_i g_i w_i / (1 + sum_i g_i)

Every gate closes smoothly, so the layer's slope is continuous, and it fades to 0 off the data.
"""

import numpy as np

from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.lanes import (
    WIDTH,
    any_lane,
    broadcast,
    least,
    maximum,
    minimum,
    total,
)
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import clear

VACANT = 1e100  # This is the distance of a lane that holds no unit.
FIRST_RADIUS = 0.15  # The radius starts at this many spreads.


class Units(State):
    center: Blocks  # c: (unit blocks, inputs), in raw units
    weight: Blocks  # w: (outputs, unit blocks)
    vacancy: Blocks  # (unit blocks,): 0 for a unit, VACANT for a lane without one
    relevance: Floats  # r: (inputs,), with sum 1
    shrinkage: Blocks  # (output blocks,): from 0 while the layer fits only noise, to 1
    radius: float
    capacity: int
    count: int
    fixed = ("capacity",)

    def __init__(self, n_inputs: int, n_outputs: int, capacity: int) -> None:
        n_blocks = blocks_for(capacity)
        super().__init__(
            center=lane_zeros(n_blocks, n_inputs),
            weight=lane_zeros(n_outputs, n_blocks),
            vacancy=lane_zeros(n_blocks) + VACANT,
            relevance=np.full(n_inputs, 1.0 / n_inputs),
            shrinkage=lane_zeros(blocks_for(n_outputs)),
            radius=FIRST_RADIUS,
            capacity=capacity,
            count=0,
        )

    @inline
    def n_blocks(self) -> int:
        """The number of blocks in use."""
        return max(self.count + WIDTH - 1 >> 3, 1)

    @inline
    def center_of(self, unit: int, j: int) -> float:
        return unpacked(self.center)[unit >> 3, j, unit & 7]

    @routine
    def measure(self, scale: Scale, x: Floats, distance: Blocks) -> None:
        """distance = d"""
        n_inputs = len(self.relevance)
        metric = stack(n_inputs)
        for j in range(n_inputs):
            metric[j] = self.relevance[j] * flat(scale.inverse)[j] ** 2
        for a in range(0, len(distance), 2):  # Two sums side by side do not wait for each other.
            b = min(a + 1, len(distance) - 1)
            center_a, center_b = self.center[a], self.center[b]
            sum_a, sum_b = self.vacancy[a], self.vacancy[b]
            for j in range(n_inputs):
                from_a, from_b = x[j] - center_a[j], x[j] - center_b[j]
                sum_a += from_a * metric[j] * from_a
                sum_b += from_b * metric[j] * from_b
            distance[a], distance[b] = minimum(sum_a, VACANT), minimum(sum_b, VACANT)

    @inline
    def blend(self, distance: Blocks, gate: Blocks, out: Blocks) -> float:
        """gate = g / (1 + sum g), and out = sum gate w. Returns 1 / (1 + sum g)."""
        mass, precision, sums = broadcast(0.0), self.radius**-2, stack_lanes(len(self.weight))
        clear(sums)
        for b in range(len(gate)):
            root = maximum(1.0 - precision * distance[b], 0.0)
            gate[b] = g = root * root * root
            if any_lane(root > 0.0):  # Most blocks have no open gate.
                mass += g
                for k in range(len(sums)):
                    sums[k] += g * self.weight[k, b]
        norm = 1.0 / (1.0 + total(mass))
        for b in range(len(gate)):
            gate[b] *= norm
        out[len(out) - 1] = broadcast(0.0)
        for k in range(len(sums)):
            flat(out)[k] = norm * total(sums[k])
        return norm

    @routine
    def add_jacobian(self, scale: Scale, x: Floats, out: Floats) -> None:
        """out += shrinkage sum_i (w_i - blend) (d g_i / d x) / (1 + sum g)"""
        distance, gate = stack_lanes(self.n_blocks()), stack_lanes(self.n_blocks())
        blend, precision = stack_lanes(len(self.shrinkage)), 1.0 / self.radius**2
        self.measure(scale, x, distance)
        norm = self.blend(distance, gate, blend)
        for unit in range(self.count):
            root = 1.0 - precision * flat(distance)[unit]
            if root > 0.0:
                for j in range(out.shape[1]):
                    inverse = flat(scale.inverse)[j]
                    z = (x[j] - self.center_of(unit, j)) * inverse
                    rise = -6.0 * root * root * precision * norm * self.relevance[j] * z * inverse
                    for k in range(len(out)):
                        excess = flat(self.weight[k])[unit] - flat(blend)[k]
                        out[k, j] += flat(self.shrinkage)[k] * excess * rise


@inline
def nearest(distance: Blocks) -> int:
    """The index of the least distance."""
    smallest = distance[0]
    for b in range(1, len(distance)):
        smallest = minimum(smallest, distance[b])
    target, lane, b = least(smallest), 0, 0
    for other in range(1, WIDTH):
        lane = other if smallest[other] == target else lane
    for other in range(len(distance) - 1, -1, -1):  # Leaving early would be a mispredicted branch.
        b = other if unpacked(distance)[other, lane] == target else b
    return WIDTH * b + lane
