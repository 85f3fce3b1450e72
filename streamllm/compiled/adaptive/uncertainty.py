"""What the model knows about itself."""

import math
from typing import TYPE_CHECKING

from streamllm.compiled.adaptive.arithmetic import TINY, pad
from streamllm.compiled.adaptive.coarse import filter_noise
from streamllm.compiled.adaptive.fine import N_ACTIVE, gates_from
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import inline, routine, stack_ints, stack_lanes
from streamllm.compiled.runtime.lanes import broadcast, least, maximum, minimum
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.status import LARGEST

if TYPE_CHECKING:
    from streamllm.compiled.adaptive.state import AdaptiveState

UNKNOWN = 1e6  # the largest novelty
KNOWN_RADII = 1.25  # ground is known within so many of a unit's radii,
KNOWN_SPREADS = 0.5  # or within this distance of it, however narrow it has become,
KNOWN_MARGIN = 0.2  # and no further than this share of an input's range outside that range
LOCAL_SHARE = 0.7  # of the variance, which follows the nearest units' own errors


@routine
def novelty(model: "AdaptiveState", x: Floats) -> float:
    """The distance from the samples seen, with 1 at the edge of the known ground."""
    fine, scale = model.fine, model.inputs
    distance, closest = stack_lanes(fine.blocks_in_use()), broadcast(UNKNOWN**2)
    fine.measure(scale, x, distance)
    for b in range(len(distance)):
        known = maximum(KNOWN_RADII**2, KNOWN_SPREADS**2 * fine.precision[b])
        closest = minimum(closest, distance[b] / known)
    result = math.sqrt(least(closest))
    for j in range(len(x)):
        low, high = flat(scale.low)[j], flat(scale.high)[j]
        result = max(result, max(low - x[j], x[j] - high) / (KNOWN_MARGIN * (high - low) + TINY))
    return min(result, UNKNOWN) if model.time > 1 else UNKNOWN


@inline
def inflation(model: "AdaptiveState", x: Floats) -> float:
    """How much the coarse weights' own uncertainty at x adds to the noise, as a factor."""
    inputs, h = stack_lanes(len(model.inputs.mean)), stack_lanes(model.kalman.n_blocks())
    phi, slopes = stack_lanes(len(h) + 1), stack_lanes(model.gates.n_slope_blocks())
    pad(x, inputs)
    model.gates.open(model.inputs, flat(inputs), phi, slopes)
    return 1.0 + model.kalman.project(phi, h) / filter_noise(model)


@inline
def roughness(model: "AdaptiveState", x: Floats) -> float:
    """The squared error that the units around x have had, as a multiple of the usual."""
    active, nearness, result = stack_ints(N_ACTIVE + 1), stack_lanes(1), 1.0
    model.fine.activate(model.inputs, x, active, nearness)
    gate = gates_from(nearness)
    for rank in range(N_ACTIVE):
        if gate[rank] > 0.0:
            result += LOCAL_SHARE * gate[rank] * (model.fine.roughness[active[rank]] - 1.0)
    return result


@routine
def std(model: "AdaptiveState", x: Floats, out: Floats) -> float:
    """From the recent errors; on unknown ground the labels' own spread comes on top.

    Returns the novelty at x, which it has had to work out.
    """
    strangeness = novelty(model, x)
    factor, beyond = inflation(model, x) * roughness(model, x), max(strangeness - 1.0, 0.0)
    ignorance = beyond**2 / (4.0 + beyond**2)
    for k in range(len(out)):
        spread = flat(model.labels.spread)[k]
        out[k] = math.sqrt(factor * flat(model.noise)[k] + ignorance * spread**2)
        if model.time < 2:  # one label says nothing about their scale
            out[k] = LARGEST
    return strangeness
