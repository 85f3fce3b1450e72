"""The four learning rules, each for one block of units. `rate` is epsilon times the gate."""

from typing import TYPE_CHECKING

from streamllm.compiled.llm.gates import FARTHEST, below
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine
from streamllm.compiled.runtime.lanes import Lanes, maximum, sqrt
from streamllm.compiled.vectors import clip, dot

if TYPE_CHECKING:
    from streamllm.compiled.llm.state import LLMState

SHORTEST = 1e-150  # keeps the slope step at 0, not NaN, where u = 0


@inline
def move_centers(center: Blocks, rate: Lanes, u: Blocks) -> None:
    """c += rate u"""
    for j in range(len(u)):
        center[j] += rate * u[j]


@routine
def adapt_widths(llm: "LLMState", block: int, rate: Lanes, u: Blocks) -> None:
    """V += rate (u u^T - V), as a rank-one update of its factors. Overwrites `u`."""
    coupling, weight = llm.coupling[block], rate
    for j in range(len(u)):
        kept = (1.0 - rate) * llm.variance[block, j]
        variance = maximum(kept + weight * u[j] * u[j], llm.variance_floor[j])
        precision = 1.0 / variance
        llm.variance[block, j], llm.sharpness[block, j] = variance, 0.5 * precision
        if len(coupling):
            gain = weight * u[j] * precision
            weight *= kept * precision
            for i in range(j + 1, len(u)):
                u[i] = clip(u[i] - u[j] * coupling[below(i, j)], FARTHEST)
                coupling[below(i, j)] += gain * u[i]


@inline
def move_offsets(offset: Blocks, rate: Lanes, error: Floats) -> None:
    """w += rate e"""
    for k in range(len(error)):
        offset[k] += rate * error[k]


@inline
def turn_slopes(llm: "LLMState", block: int, rate: Lanes, error: Floats, u: Blocks) -> None:
    """A += rate e u^T / |u|, or / |u|^2; never so far that the unit's answer overshoots."""
    squared = dot(u, u)
    if llm.squared_slope_norm:
        norm = maximum(squared, llm.squared_length_floor)
    else:
        norm = maximum(maximum(sqrt(squared), llm.epsilon_a * squared), SHORTEST)
    scaled = rate / norm
    for k in range(len(error)):
        slope, step = llm.slope[block, k], scaled * error[k]
        for j in range(len(u)):
            slope[j] += step * u[j]
