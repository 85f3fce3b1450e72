"""The coarse layer's gates: broad ridges across all inputs, and a switch on each single one.

    z = (x - mean) / spread
    ridge_i = exp(-(a_i . z + b_i)^2 / 2)
    switch_j = u / sqrt(1 + u^2),  u = k_j ((x_j - pivot_j) / spread_j - c_j)

The layer is linear in its features, (ridges, 1, z, switches). a, b, k and c follow the gradient.
"""

import math
from functools import cache

import numpy as np

from streamllm.compiled.adaptive.arithmetic import FAINT, TINY, flush
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros, to_blocks
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, maximum, minimum, sqrt, total
from streamllm.compiled.runtime.views import flat, load, store
from streamllm.compiled.vectors import clip, exp

RIDGE_BLOCKS = 4
N_RIDGES = RIDGE_BLOCKS * WIDTH
CONSTANT, LINEAR = N_RIDGES, N_RIDGES + 1  # places among the features; the switches come last
EXTENT = 6.0  # of z. Beyond it the ridges and the linear part are flat.

FIRST_TILT = 0.6  # the length of a ridge's first a
FIRST_SHIFT = 1.1  # the largest of the first b
FINENESS = 0.6  # ridge i starts i^(FINENESS / inputs) times narrower: few inputs allow detail
FIRST_SHARPNESS = 8.0
RIDGE_RATE = 0.018  # about how far a step turns a ridge
DECAY = 0.007  # of a, for each unit of that: a ridge stays broad unless the data insist
BOLDEST = 2.0  # the largest step, in usual ones: a larger one would jolt the output
FAIRNESS = 0.1  # each ridge's step is normalised, down to this share of the mean squared gradient
THRESHOLD_RATE = 0.06  # for c, as a multiple of the ridges' rate
SHARPNESS_RATE = 2.0  # for log k


@cache
def first_ridges(n_inputs: int) -> dict[str, Blocks]:
    random = np.random.RandomState(0)  # its numbers are the same in every NumPy release
    tilt = random.normal(0.0, FIRST_TILT / math.sqrt(n_inputs), (N_RIDGES, n_inputs))
    shift = random.uniform(-FIRST_SHIFT, FIRST_SHIFT, N_RIDGES)
    fineness = np.arange(1, N_RIDGES + 1) ** (FINENESS / n_inputs)
    tilt, shift = tilt * fineness[:, None], shift * fineness
    return {"tilt": to_blocks(tilt).swapaxes(0, 1), "shift": to_blocks(shift)}


class Gates(State):
    tilt: Blocks  # a: (inputs, ridge blocks)
    shift: Blocks  # b: (ridge blocks,)
    power: Blocks  # the running square of the gradient by each b
    pivot: Blocks  # (input blocks,), in raw units
    threshold: Blocks  # c
    sharpness: Blocks  # k
    n_turns: int

    def __init__(self, n_inputs: int) -> None:
        per_input = lane_zeros(blocks_for(n_inputs))
        super().__init__(
            **first_ridges(n_inputs),
            power=lane_zeros(RIDGE_BLOCKS),
            pivot=per_input,
            threshold=per_input,
            sharpness=per_input + FIRST_SHARPNESS,
            n_turns=0,
        )

    @inline
    def follow(self, scale: Scale) -> None:
        """Switch at 0, where friction does, or at the mean of an input that stays far from 0."""
        for b in range(len(self.pivot)):
            remoteness = 0.5 * abs(scale.mean[b]) * scale.inverse[b] - 1.5
            self.pivot[b] = scale.mean[b] * minimum(maximum(remoteness, 0.0), 1.0)

    @inline
    def lever(self, scale: Scale, x: Floats, b: int) -> Lanes:
        """The switches' u."""
        side = clip((load(x, WIDTH * b) - self.pivot[b]) * scale.inverse[b], 1e6)
        return self.sharpness[b] * (side - self.threshold[b])

    @routine
    def open(self, scale: Scale, x: Floats, features: Blocks, slopes: Blocks) -> None:
        """Fill `features`, and `slopes` with each gate's derivative by its argument.

        `x` is filled up to whole Lanes, and `features` has a block to spare.
        """
        n_inputs, phi = len(self.tilt), flat(features)
        features[len(features) - 2] = broadcast(0.0)
        phi[CONSTANT] = 1.0
        for b in range(len(self.pivot)):
            offset = load(x, WIDTH * b) - scale.mean[b]
            store(phi, LINEAR + WIDTH * b, clip(offset * scale.inverse[b], EXTENT))
        for b in range(len(self.pivot)):
            u = self.lever(scale, x, b)
            root = 1.0 / sqrt(1.0 + u * u)
            store(phi, LINEAR + n_inputs + WIDTH * b, u * root)
            slopes[RIDGE_BLOCKS + b] = root * root * root
        a0, a1, a2, a3 = self.shift[0], self.shift[1], self.shift[2], self.shift[3]
        for j in range(n_inputs):  # four sums side by side do not wait for each other
            tilt, z = self.tilt[j], phi[LINEAR + j]
            a0, a1, a2, a3 = a0 + tilt[0] * z, a1 + tilt[1] * z, a2 + tilt[2] * z, a3 + tilt[3] * z
        slopes[0], slopes[1], slopes[2], slopes[3] = a0, a1, a2, a3
        for b in range(RIDGE_BLOCKS):
            across = slopes[b]
            features[b] = exp(-0.5 * across * across, FAINT)
            slopes[b] = -across * features[b]

    @routine
    def turn(
        self, scale: Scale, x: Floats, features: Blocks, slopes: Blocks, pull: Blocks, pace: float
    ) -> None:
        """A normalised gradient step. `pull` is minus the loss's derivative by each feature."""
        n_inputs, step = len(self.tilt), stack_lanes(RIDGE_BLOCKS)
        self.n_turns += 1
        rate, powers = max(1.0 / self.n_turns, 0.01), broadcast(0.0)
        for b in range(RIDGE_BLOCKS):
            step[b] = flush(clip(pull[b] * slopes[b], 1e3))
            self.power[b] = flush(self.power[b] + rate * (step[b] * step[b] - self.power[b]))
            powers += self.power[b]
        usual = total(powers) / N_RIDGES + TINY
        size, kept = pace * RIDGE_RATE / math.sqrt(n_inputs), 1.0 - pace * RIDGE_RATE * DECAY
        for b in range(RIDGE_BLOCKS):
            step[b] = size * clip(step[b] / sqrt(self.power[b] + FAIRNESS * usual), BOLDEST)
            self.shift[b] += step[b]
        for j in range(n_inputs):
            z = flat(features)[LINEAR + j]
            for b in range(RIDGE_BLOCKS):
                self.tilt[j, b] = kept * self.tilt[j, b] + step[b] * z
        for b in range(len(self.pivot)):
            push = load(flat(pull), LINEAR + n_inputs + WIDTH * b) * slopes[RIDGE_BLOCKS + b]
            push = clip(push * (size / math.sqrt(usual)), 0.1)
            change = clip(SHARPNESS_RATE * push * self.lever(scale, x, b), 0.1)
            self.threshold[b] = clip(self.threshold[b] - THRESHOLD_RATE * push, EXTENT)
            self.sharpness[b] = minimum(maximum(self.sharpness[b] * (1.0 + change), 1.0), 50.0)

    @inline
    def relax(self, j: int, kept: float) -> None:
        for b in range(RIDGE_BLOCKS):
            self.tilt[j, b] = flush(kept * self.tilt[j, b])

    @inline
    def bend(self, j: int) -> float:
        """How much the ridges that matter lean on input j."""
        result = broadcast(0.0)
        for b in range(RIDGE_BLOCKS):
            result += self.power[b] * self.tilt[j, b] * self.tilt[j, b]
        return total(result) + TINY

    @inline
    def n_slope_blocks(self) -> int:
        return RIDGE_BLOCKS + len(self.pivot)
