"""Running statistics of the errors, which set the filter's noise and the error bars."""

from streamllm.compiled.adaptive.arithmetic import TINY, follow
from streamllm.compiled.protocol import Blocks
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.blocks import lane_zeros
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, minimum, sqrt, total
from streamllm.compiled.vectors import clear, clip

RESOLUTION = 0.007  # An error of less than this many spreads is not worth telling from none.
SPIKE = 7.0  # An error of this many usual ones is a spike. No statistic counts it for more.


class Errors(State):
    """Every array has a lane for each output."""

    misfit: Blocks  # the coarse layer's mean squared error on stored samples
    usual: Blocks  # its root, plus the resolution
    variance: Blocks  # the map's mean squared error on new rows
    shared: Blocks  # the mean product of one new sample's error with the next one's
    last: Blocks  # the last new sample's error

    def __init__(self, n_blocks: int) -> None:
        zeros = dict.fromkeys(
            ("misfit", "usual", "variance", "shared", "last"), lane_zeros(n_blocks)
        )
        super().__init__(**zeros)

    @inline
    def begin(self) -> None:
        for values in (self.misfit, self.variance, self.shared, self.last):
            clear(values)

    @inline
    def refresh(self, spread: Blocks) -> float:
        """Update `usual`. Returns its sum over the outputs, in spreads."""
        result = broadcast(0.0)
        for b in range(len(spread)):
            usual = sqrt(self.misfit[b]) + RESOLUTION * spread[b]
            result += minimum(usual / (spread[b] + TINY), 1.0)
            self.usual[b] = usual + TINY
        return total(result)

    @inline
    def clipped(self, error: Lanes, b: int) -> Lanes:
        return clip(error, SPIKE * self.usual[b])

    @inline
    def relative(self, error: Lanes, b: int) -> Lanes:
        return clip(error / self.usual[b], SPIKE)

    @inline
    def squares(self, error: Blocks) -> float:
        """The sum over the outputs of the squared error, in usual ones."""
        result = broadcast(0.0)
        for b in range(len(error)):
            ratio = clip(error[b] / self.usual[b], 1e3)
            result += ratio * ratio
        return total(result)

    @inline
    def note_stored(self, error: Blocks, rate: float) -> None:
        for b in range(len(error)):
            e = self.clipped(error[b], b)
            self.misfit[b] = follow(self.misfit[b], e * e, rate)

    @inline
    def note_new(self, error: Blocks, noise: Blocks, weight: float, rate: float) -> float:
        """Take the error on a mean of rows, and the noise of one row that the mean hides.

        Returns the sum over the outputs of their square, in variances.
        """
        surprise = broadcast(0.0)
        for b in range(len(error)):
            e, hidden = self.clipped(error[b], b), self.clipped(noise[b], b)
            square = weight * e * e + hidden * hidden
            surprise += minimum(square / (self.variance[b] + TINY**2), SPIKE**2)
            self.variance[b] = follow(self.variance[b], square, rate)
            self.shared[b] = maximum(follow(self.shared[b], weight * e * self.last[b], rate), 0.0)
            self.last[b] = e
        return total(surprise)
