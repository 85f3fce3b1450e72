"""A budgeted set of basis vectors, and a point sum_i alpha_i phi(basis_i) in their span.

There is one slot more than the budget: a newcomer is admitted before another vector is evicted, so
that it can take over that vector's share. The next newcomer takes the slot that the eviction freed.
Lanes without a vector repeat the newest, so the kernel meets no other, where it might be undefined.
"""

import math

from numpy import uintp

from streamllm.compiled.functions.factor import FactorState
from streamllm.compiled.functions.kernels import KernelState
from streamllm.compiled.functions.matrices import TINY, combine, flush, set_row
from streamllm.compiled.protocol import Blocks, Floats, LearnerState
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH, Lanes
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear

# K's diagonal is raised by this share. Along a smooth trajectory K is otherwise soon singular,
# although each vector was novel when it came.
NUGGET = 1e-8
LARGEST_KERNEL = 1e60


class SpanState(LearnerState):
    fixed = (*LearnerState.fixed, "kernel")
    kernel: KernelState
    budget: int
    tolerance: float
    forgetting: float
    n_slots: int  # that have ever held a vector
    n_skipped: int
    basis: Blocks  # (blocks, inputs)
    factor: FactorState  # of their kernel matrix K
    precision: Blocks  # the diagonal of K^-1: 1 / each vector's squared distance from the others
    alpha: Blocks  # 0 in vacant slots
    values: Blocks  # K alpha

    @inline
    def n_blocks(self) -> int:
        """Of the vectors in a step, which may use one more slot."""
        return min(self.n_slots, self.budget) // WIDTH + 1

    @inline
    def n_used(self) -> int:
        """The blocks that hold a basis vector."""
        return (self.n_slots + WIDTH - 1) // WIDTH

    @routine
    def project(self, x: Floats, own: float, k: Blocks, row: Blocks, a: Blocks) -> float:
        """Fill k, its row of the factor and a = K^-1 k, given own = k(x, x).

        Returns phi(x)'s squared distance from the span. That is -1 for a sample to be skipped,
        where the kernel is no inner product or is too large.
        """
        clear(a)
        self.kernel.row(x, self.basis, a[: self.n_used()])
        for block in range(len(k)):
            k[block] = flush(a[block])
        explained = self.factor.row_for(k, row)
        if explained <= 2.0 * own <= LARGEST_KERNEL:
            self.factor.coefficients(row, a)
            return max(own - explained, 0.0)
        self.n_skipped += 1
        return -1.0

    @inline
    def is_novel(self, own: float, unexplained: float) -> bool:
        return unexplained > max(self.tolerance * own, math.sqrt(TINY))

    @routine
    def admit(self, x: Floats, gap: float, row: Blocks, a: Blocks) -> int:
        """Make x a basis vector, at a squared distance `gap` from the others. Returns its slot."""
        slot = self.factor.order[self.factor.size]
        self.factor.append(row, gap)
        self.n_slots = max(self.n_slots, slot + 1)
        set_row(self.basis, slot, x)
        for spare in range(self.n_slots, WIDTH * self.n_used()):
            set_row(self.basis, spare, x)
        self.add_precision(a, 1.0 / gap)
        flat(self.precision)[slot] = 1.0 / gap
        return slot

    @routine
    def evict(self, newcomer: Floats) -> None:
        """Project the point off the weakest vector. Its `values` at the others stay as they are."""
        position = self.weakest()[0]
        row, a = stack_lanes(len(self.alpha)), stack_lanes(len(self.alpha))
        slot, gap = self.factor.order[position], self.factor.remove(position, row)
        self.factor.coefficients(row, a)
        self.add_precision(a, -1.0 / gap)
        combine(self.alpha, 1.0, a, flat(self.alpha)[slot])
        flat(self.alpha)[slot] = 0.0
        set_row(self.basis, slot, newcomer)

    @inline
    def add_precision(self, a: Blocks, weight: float) -> None:
        for block in range(len(a)):
            self.precision[block] = abs(self.precision[block] + weight * a[block] * a[block])

    @routine
    def weakest(self) -> tuple[int, float]:
        """The position of the vector with the least `loss`, and that loss. Never a newcomer."""
        losses = stack_lanes(len(self.alpha))
        for block in range(len(losses)):
            losses[block] = self.loss(block)
        weakest, least = 0, math.inf
        for position in range(self.budget):
            loss = flat(losses)[uintp(self.factor.order[position])]
            if loss < least:
                weakest, least = position, loss
        return weakest, least

    def loss(self, block: int) -> Lanes:
        """The square of what the eviction of each vector in a block would cost."""
        raise NotImplementedError
