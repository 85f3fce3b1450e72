"""Small pieces of arithmetic that all parts of `AdaptiveLLM` share."""

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, minimum, total, where
from streamllm.compiled.runtime.views import flat

TINY = 1e-100  # less than this is nothing, which keeps reciprocals finite and squares normal
FAINT = -30.0  # a gate below e to this power is shut


@inline
def pad(values: Floats, lanes: Blocks) -> None:
    """Copy `values` into just enough Lanes, and fill up with zeros."""
    lanes[len(lanes) - 1] = broadcast(0.0)
    for j in range(len(values)):
        flat(lanes)[j] = values[j]


@inline
def flush(values: Lanes) -> Lanes:
    """0 for whatever has decayed to nothing, before it turns denormal and slow."""
    return where(abs(values) > TINY, values, 0.0)


@inline
def track(mean_square: Blocks, error: Blocks, rate: float, weight: float) -> None:
    """A running mean of `weight` times the squared error, which stays positive."""
    for b in range(len(error)):
        mean_square[b] += rate * (weight * error[b] * error[b] - mean_square[b])
        mean_square[b] = maximum(mean_square[b], TINY**2)


@inline
def surprise(error: Blocks, mean_square: Blocks, cap: float) -> float:
    """The sum over the outputs of error^2 / mean_square, each at most `cap`."""
    result = broadcast(0.0)
    for b in range(len(error)):
        result += minimum(error[b] * error[b] / mean_square[b], cap)
    return total(result)
