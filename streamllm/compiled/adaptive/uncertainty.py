"""The error bars: how far the next label may lie from the map.

    std^2 = roughness variance + CORRELATED shared + ignorance spread^2
            + (variance + DOUBT sqrt(variance shared)) phi^T P phi / R

The map follows the error that neighbouring samples share, so new samples show only part of it. The
rest appears once labels are late or learning stops, which is why that part is counted many times.
"""

import math

from streamllm.compiled.adaptive.arithmetic import pad
from streamllm.compiled.adaptive.map import Map
from streamllm.compiled.adaptive.trainer import Trainer
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import routine, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import dot

DOUBT = 9.0  # The filter takes errors for independent. If all is shared, P is this much too small.
CORRELATED = 4.5  # The shared error is counted this many times.


@routine
def predictive_std(f: Map, trainer: Trainer, x: Floats, out: Floats) -> float:
    """out = std. Returns the novelty at x, which it has had to work out."""
    errors, first, h = trainer.errors, f.n_input_blocks(), stack_lanes(f.weight.shape[1])
    row, phi = stack_lanes(first), stack_lanes(len(h) + 1)
    near, layers = stack_lanes((2, f.units.n_blocks())), stack_lanes((2, len(errors.usual)))
    pad(x, row)
    f.evaluate(row, phi, near, layers)
    novelty = f.novelty(x, near[0])
    mass = broadcast(0.0)
    for b in range(near.shape[1]):
        mass += near[1, b]
    roughness = max(1.0 + total(dot(near[1], trainer.placement.roughness)) / (total(mass) + 0.1), 0)
    doubt = trainer.kalman.project(phi, h) / trainer.noise
    beyond = max(novelty - 1.0, 0.0) ** 2
    for k in range(len(out)):
        variance, shared = flat(errors.variance)[k], flat(errors.shared)[k]
        of_weights = doubt * (variance + DOUBT * math.sqrt(variance) * math.sqrt(shared))
        known = roughness * variance + of_weights + CORRELATED * shared
        out[k] = math.sqrt(known + beyond / (4.0 + beyond) * flat(f.scale.spread[first:])[k] ** 2)
    return novelty
