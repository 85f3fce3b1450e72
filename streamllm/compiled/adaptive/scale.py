"""Where each signal lies and how much it varies, so that the layers need no units."""

from streamllm.compiled.adaptive.arithmetic import TINY, flush
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.blocks import blocks_for, lane_zeros
from streamllm.compiled.runtime.lanes import broadcast, maximum, minimum, sqrt, total, where

REACH = 2.0  # a value further from the mean than so many spreads stretches the spread ...
STRETCH = 1.05  # ... by at most this factor a sample, so that a spike does little


class Scale(State):
    """Running statistics of the inputs, or of the labels. Every array has a lane per signal."""

    mean: Blocks
    variance: Blocks
    spread: Blocks  # at least the largest deviation so far: standing still cannot shrink it
    inverse: Blocks  # 1 / spread, or 0 for a signal that has never varied
    low: Blocks
    high: Blocks
    strikes: Blocks  # the guard's count of wild values

    def __init__(self, n: int) -> None:
        names = ("mean", "variance", "spread", "inverse", "low", "high", "strikes")
        super().__init__(**dict.fromkeys(names, lane_zeros(blocks_for(n))))

    @inline
    def begin(self, first: Blocks) -> None:
        for b in range(len(self.mean)):
            self.mean[b] = self.low[b] = self.high[b] = first[b]
            self.variance[b] = self.spread[b] = self.inverse[b] = broadcast(0.0)

    @inline
    def observe(self, values: Blocks, rate: float) -> float:
        """Returns the sum, over the signals, of the share of the spread that is new."""
        growth = broadcast(0.0)
        for b in range(len(self.mean)):
            offset = flush(values[b] - self.mean[b])
            variance = (1.0 - rate) * (self.variance[b] + rate * offset * offset)
            spread = maximum(self.spread[b], sqrt(variance))
            spread = maximum(spread, minimum(STRETCH * spread, abs(offset) * (1.0 / REACH)))
            inverse = where(spread > TINY, 1.0 / spread, 0.0)
            growth += (spread - self.spread[b]) * inverse
            self.mean[b] += rate * offset
            self.variance[b] = where(variance > TINY**2, variance, 0.0)
            self.spread[b], self.inverse[b] = spread, inverse
            self.low[b] = minimum(self.low[b], values[b])
            self.high[b] = maximum(self.high[b], values[b])
        return total(growth)
