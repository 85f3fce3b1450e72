"""How much each unit has to say about an input.

A unit's covariance is kept as L diag(v) L^T, with L unit lower triangular. `coupling` holds L below
its diagonal, row by row, and is empty for a diagonal covariance. Any v > 0 is positive definite.
"""

from typing import TYPE_CHECKING

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import Lanes, broadcast, greatest, maximum, total
from streamllm.compiled.status import LARGEST
from streamllm.compiled.vectors import NEGLIGIBLE, clip, exp

if TYPE_CHECKING:
    from streamllm.compiled.llm.state import LLMState

VACANT = -1e300  # the log activation of a lane that holds no unit, below that of any sample
FAINT = 1e-50  # a total activation beside which the NEGLIGIBLE ones still are
FARTHEST = 4 * LARGEST


@inline
def subtract(x: Floats, center: Blocks, u: Blocks) -> None:
    """u = x - c"""
    for j in range(len(x)):
        u[j] = x[j] - center[j]


@inline
def below(i: int, j: int) -> int:
    """Where `coupling` holds L[i, j], for j < i."""
    return (i * (i - 1) >> 1) + j


@inline
def decorrelate(coupling: Blocks, u: Blocks) -> None:
    """u <- L^-1 u"""
    for i in range(1, len(u) if len(coupling) else 0):
        z = u[i]
        for j in range(i):
            z -= coupling[below(i, j)] * u[j]
        u[i] = clip(z, FARTHEST)


@inline
def log_activation(llm: "LLMState", block: int, x: Floats, u: Blocks) -> Lanes:
    """-(x - c)^T V^-1 (x - c) / 2, using `u` as scratch."""
    result, center, sharpness = llm.vacancy[block], llm.center[block], llm.sharpness[block]
    if llm.coupling.size:
        subtract(x, center, u)
        decorrelate(llm.coupling[block], u)
        for j in range(len(x)):
            result -= u[j] * u[j] * sharpness[j]
    else:
        for j in range(len(x)):
            offset = x[j] - center[j]
            result -= offset * offset * sharpness[j]
    return result


@inline
def activate(llm: "LLMState", x: Floats, activation: Blocks, u: Blocks) -> float:
    """Fill `activation`, and return the factor that turns it into the gates."""
    logs, mass = stack_lanes(len(activation)), broadcast(0.0)
    for block in range(len(activation)):
        logs[block] = log_activation(llm, block, x, u)
        activation[block] = exp(logs[block], NEGLIGIBLE)
        mass += activation[block]
    if not llm.softmax:
        return 1.0
    return 1.0 / (total(mass) if total(mass) > FAINT else activate_afar(logs, activation))


@routine
def activate_afar(logs: Blocks, activation: Blocks) -> float:
    """Activations relative to the nearest unit's, which cannot all vanish. Returns their sum."""
    nearest, mass = broadcast(VACANT), broadcast(0.0)
    for block in range(len(logs)):
        nearest = maximum(nearest, logs[block])
    for block in range(len(logs)):
        activation[block] = exp(logs[block] - greatest(nearest), NEGLIGIBLE)
        mass += activation[block]
    return total(mass)


@inline
def times_precision(llm: "LLMState", block: int, u: Blocks) -> None:
    """u <- V^-1 u"""
    coupling = llm.coupling[block]
    decorrelate(coupling, u)
    for j in range(len(u)):
        u[j] *= 2.0 * llm.sharpness[block, j]
    for i in range(len(u) - 1 if len(coupling) else 0, 0, -1):
        for j in range(i):
            u[j] -= coupling[below(i, j)] * u[i]
