"""Where each signal lies and how much it varies, so that nothing depends on the user's units.

A row is a sample's inputs and then its labels, each filled up with zeros to whole Lanes.
"""

from streamllm.compiled.adaptive.arithmetic import TINY, follow
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, minimum, total, where


class Scale(State):
    """Every array has the shape of a row."""

    low: Blocks
    high: Blocks
    mean: Blocks
    spread: Blocks  # half the largest deviation so far, so standing still cannot shrink it
    inverse: Blocks  # 1 / spread, or 0 for a signal that has never varied

    def __init__(self, n_blocks: int) -> None:
        names = "low", "high", "mean", "spread", "inverse"
        super().__init__(**dict.fromkeys(names, lane_zeros(n_blocks)))

    @inline
    def width(self, b: int) -> Lanes:
        return self.high[b] - self.low[b]

    @inline
    def outside(self, b: int, values: Lanes) -> Lanes:
        """How far the values lie beyond their ranges. It is negative within them."""
        return maximum(self.low[b] - values, values - self.high[b])

    @inline
    def begin(self, row: Blocks) -> None:
        for b in range(len(row)):
            self.low[b] = self.high[b] = self.mean[b] = row[b]
            self.spread[b] = self.inverse[b] = broadcast(0.0)

    @routine
    def extend(self, row: Blocks, growth: float, rate: float) -> float:
        """Widen each range towards the row by at most `growth` times itself, and move the mean.

        Returns the sum, over the signals, of the share of the spread that is new.
        """
        new = broadcast(0.0)
        for b in range(len(row)):
            reach = growth * (self.width(b) + TINY)
            value = minimum(maximum(row[b], self.low[b] - reach), self.high[b] + reach)
            self.low[b], self.high[b] = minimum(self.low[b], value), maximum(self.high[b], value)
            spread = maximum(self.spread[b], 0.5 * abs(value - self.mean[b]))
            self.inverse[b] = where(spread > TINY, 1.0 / spread, 0.0)
            new += (spread - self.spread[b]) * self.inverse[b]
            self.mean[b], self.spread[b] = follow(self.mean[b], value, rate), spread
        return total(new)
