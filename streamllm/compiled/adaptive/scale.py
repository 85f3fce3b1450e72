"""Where each signal lies and how much it varies, so that the layers need no units."""

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, maximum, minimum, sqrt, total, where
from streamllm.compiled.runtime.views import flat

TINY = 1e-100  # less variation than this is none; keeps reciprocals finite and squares normal
REACH = 2.0  # a value further out than so many spreads stretches the spread ...
STRETCH = 1.05  # ... by at most this factor a sample, so that a spike does little


def blocks_for(n: int) -> int:
    return -(-n // WIDTH)


@inline
def pad(values: Floats, lanes: Blocks) -> None:
    """Copy `values` into Lanes, and fill up with zeros."""
    for block in range(len(values) // WIDTH, len(lanes)):
        lanes[block] = broadcast(0.0)
    for j in range(len(values)):
        flat(lanes)[j] = values[j]


class Scale(State):
    """Running statistics of the inputs, or of the labels. Every array has a lane per signal."""

    mean: Blocks
    variance: Blocks
    spread: Blocks  # the largest deviation so far: standing still cannot shrink it
    inverse: Blocks  # 1 / spread, or 0 for a signal that has never varied
    low: Blocks
    high: Blocks

    def __init__(self, n: int) -> None:
        names = ("mean", "variance", "spread", "inverse", "low", "high")
        super().__init__(**dict.fromkeys(names, lane_zeros(blocks_for(n))))

    @routine
    def begin(self, first: Blocks) -> None:
        for b in range(len(self.mean)):
            self.mean[b] = self.low[b] = self.high[b] = first[b]
            self.variance[b] = self.spread[b] = self.inverse[b] = broadcast(0.0)

    @routine
    def observe(self, values: Blocks, rate: float) -> float:
        """Returns the sum, over the signals, of the share of the spread that is new."""
        growth = broadcast(0.0)
        for b in range(len(self.mean)):
            offset = values[b] - self.mean[b]
            offset = where(abs(offset) > TINY, offset, 0.0)
            variance = (1.0 - rate) * (self.variance[b] + rate * offset * offset)
            spread = maximum(self.spread[b], sqrt(variance))
            spread = maximum(spread, minimum(STRETCH * spread, abs(offset) * (1.0 / REACH)))
            inverse = where(spread > TINY, 1.0 / spread, 0.0)
            growth += (spread - self.spread[b]) * inverse
            self.mean[b] += rate * offset
            self.variance[b] = where(variance > TINY * TINY, variance, 0.0)
            self.spread[b], self.inverse[b] = spread, inverse
            self.low[b] = minimum(self.low[b], values[b])
            self.high[b] = maximum(self.high[b], values[b])
        return total(growth)
