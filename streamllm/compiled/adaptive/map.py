"""The function that `AdaptiveLLM` has learned: f(x) = W phi(x) + fine(x), kept within bounds."""

import math

from streamllm.compiled.adaptive.arithmetic import TINY, pad
from streamllm.compiled.adaptive.features import EXTENT, LINEAR, Features
from streamllm.compiled.adaptive.scale import Scale
from streamllm.compiled.adaptive.units import Units
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, least, minimum, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clip, dot

UNKNOWN = 1e6  # This is the largest novelty.
KNOWN = 0.45  # Ground is known within this many spreads of a unit, or radii if those are larger.
MARGIN = 0.2  # It ends this share of an input's range outside that range.


class Map(State):
    scale: Scale
    features: Features
    weight: Blocks  # W: (outputs, feature blocks)
    units: Units
    limits: Floats  # (2, outputs)

    def __init__(self, n_inputs: int, n_outputs: int, max_units: int, limits: Floats) -> None:
        super().__init__(
            scale=Scale(blocks_for(n_inputs) + blocks_for(n_outputs)),
            features=Features(n_inputs),
            weight=lane_zeros(n_outputs, blocks_for(LINEAR + 2 * n_inputs)),
            units=Units(n_inputs, n_outputs, max_units),
            limits=limits,
        )

    @inline
    def n_input_blocks(self) -> int:
        """A row's labels come after this many blocks."""
        return len(self.features.sharpness)

    @inline
    def coarse(self, phi: Blocks, out: Blocks) -> None:
        """out = W phi"""
        out[len(out) - 1] = broadcast(0.0)
        for k in range(len(self.weight)):
            flat(out)[k] = total(dot(self.weight[k], phi))

    @inline
    def level(self, output: Blocks, b: int) -> Lanes:
        """A block of outputs, in spreads from the labels' mean."""
        label = self.n_input_blocks() + b
        return clip((output[b] - self.scale.mean[label]) * self.scale.inverse[label], EXTENT)

    @routine
    def evaluate(self, x: Blocks, phi: Blocks, near: Blocks, layers: Blocks) -> None:
        """Fill phi, near = the units' (d, gates), and layers = (W phi, the units' blend)."""
        self.units.measure(self.scale, flat(x), near[0])
        self.features.evaluate(self.scale, x, phi, stack_lanes(self.features.n_slope_blocks()))
        self.units.blend(near[0], near[1], layers[1])
        self.coarse(phi, layers[0])

    @inline
    def unbounded(self, layers: Blocks, k: int) -> float:
        return flat(layers[0])[k] + flat(self.units.shrinkage)[k] * flat(layers[1])[k]

    @inline
    def combine(self, layers: Blocks, out: Floats) -> None:
        """out = f, within the labels' range widened by itself on each side, and the limits."""
        first = WIDTH * self.n_input_blocks()
        for k in range(len(out)):
            low, high = flat(self.scale.low)[first + k], flat(self.scale.high)[first + k]
            value = min(max(self.unbounded(layers, k), low - (high - low)), high + (high - low))
            out[k] = min(max(value, self.limits[0, k]), self.limits[1, k])

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        row, phi = stack_lanes(self.n_input_blocks()), stack_lanes(self.weight.shape[1] + 1)
        layers = stack_lanes((2, len(self.units.shrinkage)))
        pad(x, row)
        self.evaluate(row, phi, stack_lanes((2, self.units.n_blocks())), layers)
        self.combine(layers, out)

    @inline
    def jacobian(self, x: Floats, out: Floats) -> None:
        row, phi = stack_lanes(self.n_input_blocks()), stack_lanes(self.weight.shape[1] + 1)
        layers, f = stack_lanes((2, len(self.units.shrinkage))), stack(len(out))
        slopes = stack_lanes(self.features.n_slope_blocks())
        pad(x, row)
        self.evaluate(row, phi, stack_lanes((2, self.units.n_blocks())), layers)
        self.combine(layers, f)
        self.features.evaluate(self.scale, row, phi, slopes)
        for k in range(len(out)):
            for j in range(len(x)):
                by_z = self.features.derivative(phi, slopes, self.weight[k], j)
                out[k, j] = by_z * flat(self.scale.inverse)[j]
        self.units.add_jacobian(self.scale, x, out)
        for k in range(len(out)):
            for j in range(len(x) if f[k] != self.unbounded(layers, k) else 0):
                out[k, j] = 0.0  # A bound holds this output.

    @inline
    def novelty(self, x: Floats, distance: Blocks) -> float:
        """How far x is from the samples seen, given the units' d. Known ground ends at 1."""
        closest = distance[0]
        for b in range(1, len(distance)):
            closest = minimum(closest, distance[b])
        result = math.sqrt(least(closest)) / (KNOWN * max(self.units.radius, 1.0))
        for j in range(len(x)):
            low, high = flat(self.scale.low)[j], flat(self.scale.high)[j]
            result = max(result, max(low - x[j], x[j] - high) / (MARGIN * (high - low) + TINY))
        return min(result, UNKNOWN)
