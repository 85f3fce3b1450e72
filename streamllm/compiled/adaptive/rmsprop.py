"""How the ridges and switches learn: by gradient descent with RMSProp and weight decay."""

import math

from streamllm.compiled.adaptive.arithmetic import SHORT, TINY, flush, follow
from streamllm.compiled.adaptive.features import LINEAR, N_RIDGES, RIDGE_BLOCKS, Features
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, routine, stack_lanes
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, maximum, minimum, sqrt, total
from streamllm.compiled.runtime.views import flat, load
from streamllm.compiled.vectors import clip

LEARNING_RATE = 0.008  # A step turns a ridge by about this much.
WEIGHT_DECAY = 0.013  # It also broadens the ridge, unless the data insist.
SHARPNESS_RATE = 4.0  # The logarithm of a switch's k moves this many times as fast as a ridge.
SHARPEST = 75.0  # k stays between 1 and this.


class RmsProp(State):
    power: Blocks  # the mean square of the gradient by each ridge's b

    def __init__(self) -> None:
        super().__init__(power=lane_zeros(RIDGE_BLOCKS))

    @routine
    def descend(
        self,
        features: Features,
        scale: Scale,
        x: Blocks,
        phi: Blocks,
        slopes: Blocks,
        pull: Blocks,
        pace: float,
    ) -> None:
        """One step. `pull` is minus the loss's derivative by each feature."""
        n_inputs, step = len(features.direction), stack_lanes(RIDGE_BLOCKS)
        size, powers = pace * LEARNING_RATE / math.sqrt(n_inputs), broadcast(TINY)
        for b in range(RIDGE_BLOCKS):
            gradient = flush(clip(pull[b] * slopes[b], 1e6))
            self.power[b] = follow(self.power[b], gradient * gradient, SHORT)
            step[b] = size * gradient / sqrt(self.power[b] + TINY)
            features.bias[b] += step[b]
            powers += self.power[b]
        kept = 1.0 - pace * LEARNING_RATE * WEIGHT_DECAY
        for j in range(n_inputs):
            direction, z = features.direction[j], flat(phi)[LINEAR + j]
            for b in range(RIDGE_BLOCKS):
                direction[b] = kept * direction[b] + step[b] * z
        size /= math.sqrt(total(powers) / N_RIDGES)
        for b in range(len(features.sharpness)):
            push = load(flat(pull), LINEAR + n_inputs + WIDTH * b) * slopes[RIDGE_BLOCKS + b]
            push = clip(size * push, 0.1)
            factor = 1.0 + clip(SHARPNESS_RATE * push * features.switch_argument(scale, x, b), 0.1)
            features.sharpness[b] = minimum(maximum(features.sharpness[b] * factor, 1.0), SHARPEST)

    @routine
    def weigh_inputs(self, features: Features, scale: Scale, lean: Floats) -> None:
        """lean = how much the ridges that matter lean on each input, with sum 1.

        They let go of an input that has never varied, or its first move would jolt the output.
        """
        whole = 0.0
        for j in range(len(lean)):
            squares, kept = broadcast(TINY), 1.0 if flat(scale.inverse)[j] else 0.9
            for b in range(RIDGE_BLOCKS):
                features.direction[j, b] = a = flush(kept * features.direction[j, b])
                squares += self.power[b] * a * a
            lean[j] = total(squares)
            whole += lean[j]
        for j in range(len(lean)):
            lean[j] /= whole
