"""Small pieces of arithmetic that all parts of `AdaptiveLLM` share."""

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import Lanes, broadcast, where
from streamllm.compiled.runtime.views import flat

TINY = 1e-100  # Less than this counts as nothing, which keeps reciprocals finite.
SHORT = 0.03  # Every short moving average follows its newest value at this rate.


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
def follow(mean: Lanes, value: Lanes, rate: float) -> Lanes:
    """One step of an exponential moving average."""
    mean += rate * (value - mean)
    return where(abs(mean) > TINY**2, mean, 0.0)
