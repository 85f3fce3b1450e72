"""How much each unit has to say about an input.

A unit's covariance is kept as L diag(v) L^T, with L unit lower triangular. `coupling` holds L below
its diagonal, row by row, and is empty for a diagonal covariance. Any v > 0 is positive definite.
"""

from typing import TYPE_CHECKING

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import Lanes, broadcast, least, minimum, total
from streamllm.compiled.status import LARGEST
from streamllm.compiled.vectors import NEGLIGIBLE, clip, exp

if TYPE_CHECKING:
    from streamllm.compiled.llm.state import LLMState

VACANT = 1e300  # the exponent of a lane that holds no unit, above that of any sample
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
def exponent(llm: "LLMState", block: int, x: Floats, u: Blocks) -> Lanes:
    """(x - c)^T V^-1 (x - c) / 2, using `u` as scratch."""
    result, center, precision = llm.vacancy[block], llm.center[block], llm.precision[block]
    if llm.coupling.size:
        subtract(x, center, u)
        decorrelate(llm.coupling[block], u)
        for j in range(len(x)):
            result += u[j] * u[j] * precision[j]
    else:
        for j in range(len(x)):
            offset = x[j] - center[j]
            result += offset * offset * precision[j]
    return 0.5 * result


@inline
def activate(llm: "LLMState", x: Floats, activation: Blocks, u: Blocks) -> float:
    """Fill `activation`, and return the factor that turns it into the gates.

    With softmax the least exponent is subtracted, so that far from all units the nearest answers.
    """
    nearest, mass = broadcast(VACANT), broadcast(0.0)
    for block in range(len(activation)):
        activation[block] = exponent(llm, block, x, u)
        nearest = minimum(nearest, activation[block])
    shift = least(nearest) if llm.softmax else 0.0
    for block in range(len(activation)):
        activation[block] = exp(shift - activation[block], NEGLIGIBLE)
        mass += activation[block]
    return 1.0 / total(mass) if llm.softmax else 1.0


@inline
def exponent_gradient(llm: "LLMState", block: int, u: Blocks) -> None:
    """u <- V^-1 u"""
    coupling = llm.coupling[block]
    decorrelate(coupling, u)
    for j in range(len(u)):
        u[j] *= llm.precision[block, j]
    for i in range(len(u) - 1 if len(coupling) else 0, 0, -1):
        for j in range(i):
            u[j] -= coupling[below(i, j)] * u[i]
