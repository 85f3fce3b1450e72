"""The online trainers. Each estimates the `values` of a point at the basis vectors."""

import math

from streamllm.compiled.functions.matrices import (
    add_outer,
    combine,
    flush,
    inner,
    multiply,
    scale,
    set_cross,
)
from streamllm.compiled.functions.objects import distance, expansion
from streamllm.compiled.functions.span import NUGGET, SpanState
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import Lanes, broadcast, maximum, minimum, total
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.status import LARGEST
from streamllm.compiled.vectors import clear

# A budget's worth of newcomers that compete for a slot leaves an unused vector e^-2 of its
# relevance. A budget's worth of replacements fades 2% of the past. So a stream that outgrows the
# budget is followed, and one that stands still or fits in it loses nothing.
AGEING, TURNOVER = 2.0, 0.02
FADE_EVERY = 8  # replacements, as it takes a pass over two matrices


class KernelRLSState(SpanState):
    """Recursive least squares for y = a . values. What the span leaves unexplained is noise."""

    ridge: float
    n_replaced: int
    covariance: Blocks  # P, of the values: (blocks, slots)
    prior: Blocks  # K, which P was before any label
    relevance: Blocks  # the largest a^2 of late, up to 1

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = expansion(self.kernel, self.basis, self.alpha[: self.n_used()], x)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        n = self.n_blocks()
        k, row, a, gain = stack_lanes(n), stack_lanes(n), stack_lanes(n), stack_lanes(n)
        own, values = self.kernel.diagonal(x), self.values[:n]
        unexplained = self.project(x, own, k, row, a)
        if unexplained < 0.0:
            return
        if self.forgetting > 0.0:
            self.forget(self.forgetting)
        multiply(self.covariance, flat(a)[: self.n_slots], gain)
        expected, uncertainty = inner(a, values), inner(a, gain)
        error, nugget = min(max(y[0] - expected, -LARGEST), LARGEST), NUGGET * own
        variance = self.ridge + 2.0 * nugget + unexplained + abs(uncertainty)
        admitted = self.is_novel(own, unexplained)
        contested = admitted and self.n_slots >= self.budget
        self.note_use(a, self.budget / (self.budget + AGEING) if contested else 1.0)
        if contested:
            admitted = (error * unexplained / variance) ** 2 > self.weakest()[1]
        if admitted:
            # Its value joins the estimate, as the others predict it. Then y is a reading of it.
            slot = self.admit(x, unexplained + nugget, row, a)
            uncertainty = abs(uncertainty) + unexplained + nugget
            flat(k)[slot], flat(gain)[slot] = own + nugget, uncertainty
            flat(values)[slot], flat(self.relevance)[slot] = expected, 1.0
            set_cross(self.prior, slot, k, self.n_slots)
            set_cross(self.covariance, slot, gain, self.n_slots)
        if uncertainty > 0.0:
            scale(gain, 1.0 / math.sqrt(variance))
            combine(values, 1.0, gain, error / math.sqrt(variance))
            add_outer(self.covariance, -1.0, gain, flat(gain)[: self.n_slots])
        self.factor.row_for(values, row)  # alpha = K^-1 values
        self.factor.coefficients(row, self.alpha[:n])
        if self.factor.size > self.budget:
            self.evict(x)
            self.n_replaced += 1
            if self.n_replaced % FADE_EVERY == 0:
                self.forget(FADE_EVERY * TURNOVER / self.budget)

    @routine
    def forget(self, share: float) -> None:
        """Fade towards the prior. Unlike a division of P, this cannot wind up at standstill."""
        kept, n = 1.0 - share, self.n_slots
        scale(self.values, math.sqrt(kept))
        scale(self.alpha, math.sqrt(kept))
        for block in range(self.n_used()):
            combine(self.covariance[block, :n], kept, self.prior[block], share)

    @inline
    def note_use(self, a: Blocks, kept: float) -> None:
        for block in range(len(a)):
            use = minimum(a[block] * a[block], 1.0)
            self.relevance[block] = flush(maximum(kept * self.relevance[block], use))

    @inline
    def loss(self, block: int) -> Lanes:
        """Without vector i, the value at a sample changes by a_i alpha_i / precision_i."""
        change = self.alpha[block] / self.precision[block]
        return change * change * self.relevance[block]


class KernelCentroidState(SpanState):
    """The running mean of phi(x)'s projection."""

    n_samples: int
    neglected: float  # the share of the mean that fell outside the span since the last newcomer
    nugget: Blocks  # what was added to K's diagonal
    squared_norm: float

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = distance(self, self.alpha[: self.n_used()], x)

    @routine
    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        n = self.n_blocks()
        k, row, a = stack_lanes(n), stack_lanes(n), stack_lanes(n)
        own, alpha, values = self.kernel.diagonal(x), self.alpha[:n], self.values[:n]
        unexplained = self.project(x, own, k, row, a)
        if unexplained < 0.0:
            return
        self.n_samples += 1
        weight = max(1.0 / self.n_samples, self.forgetting)
        admitted = self.is_novel(own, unexplained)
        if admitted and self.n_slots >= self.budget:
            # One sample seldom outweighs a basis vector, so a newcomer is also let in whenever
            # what was lost adds up to a quarter of an average one's share.
            self.neglected += weight * unexplained / own
            overdue = self.neglected * self.budget >= 0.25
            admitted = overdue or weight * weight * unexplained > self.weakest()[1]
        if admitted:
            self.neglected, nugget = 0.0, NUGGET * own
            slot = self.admit(x, unexplained + nugget, row, a)
            flat(values)[slot], flat(self.nugget)[slot] = inner(k, alpha), nugget
            clear(a)
            flat(k)[slot], flat(a)[slot] = own + nugget, 1.0
        combine(values, 1.0 - weight, k, weight)
        combine(alpha, 1.0 - weight, a, weight)
        if self.factor.size > self.budget:
            self.evict(x)
        squares = broadcast(0.0)
        for block in range(n):
            squares += alpha[block] * (values[block] - self.nugget[block] * alpha[block])
        self.squared_norm = total(squares)

    @inline
    def loss(self, block: int) -> Lanes:
        """A distance in feature space."""
        return self.alpha[block] * self.alpha[block] / self.precision[block]
