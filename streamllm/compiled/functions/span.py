"""A budgeted set of basis vectors, with orthonormal coordinates for the space that they span.

With K their kernel matrix, W K W^T is the identity on the directions in use. Then z = W k(x) are
the coordinates of phi(x)'s projection, and the point with coordinates w has alpha = W^T w.

There is one slot more than the budget: a newcomer is admitted before another vector is evicted, so
that it can take over that vector's share. Nothing is moved. The next newcomer takes the slot, and
the direction, that the eviction freed.
"""

import math

from streamllm.compiled.functions.kernels import KernelState
from streamllm.compiled.functions.matrices import (
    TINY,
    add_outer,
    combine,
    inner,
    multiply,
    scale,
    set_row,
)
from streamllm.compiled.protocol import Blocks, Floats, LearnerState
from streamllm.compiled.runtime import inline, routine, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.vectors import clear

# K's diagonal is raised by this share. Along a smooth trajectory K is otherwise soon singular,
# although each vector was novel when it came.
NUGGET = 1e-8
LARGEST_KERNEL = 1e60


class SpanState(LearnerState):
    kernel: KernelState
    budget: int
    tolerance: float
    forgetting: float
    n_slots: int  # that have ever held a vector
    n_skipped: int
    vacant: int  # the slot for the next newcomer
    direction: Blocks  # its direction, of length 1
    basis: Blocks  # (blocks, inputs)
    gram: Blocks  # K: (blocks, slots)
    to_coordinates: Blocks  # W
    to_alpha: Blocks  # W^T
    precision: Blocks  # the diagonal of K^-1: 1 / each vector's squared distance from the others
    nugget: Blocks  # what was added to K's diagonal
    w: Blocks  # the point that has been learned
    alpha: Blocks

    @inline
    def n_blocks(self) -> int:
        """Of the vectors in a step, which may use one more slot."""
        return min(self.n_slots, self.budget) // WIDTH + 1

    @inline
    def n_used(self) -> int:
        """The blocks that hold a basis vector."""
        return (self.n_slots + WIDTH - 1) // WIDTH

    @routine
    def times(self, matrix: Blocks, vector: Blocks, out: Blocks) -> None:
        multiply(matrix, flat(vector)[: self.n_slots], out)

    @routine
    def add_outer(self, matrix: Blocks, factor: float, a: Blocks, b: Blocks) -> None:
        add_outer(matrix, factor, a, flat(b)[: self.n_slots])

    @routine
    def project(self, x: Floats, own: float, k: Blocks, z: Blocks) -> float:
        """Fill k and z, given own = k(x, x). Returns phi(x)'s squared distance from the span.

        That is -1 for a sample to be skipped, where the kernel is no inner product or is too large.
        """
        clear(k)
        self.kernel.row(x, self.basis, k[: self.n_used()])
        scale(k, 1.0)
        self.times(self.to_coordinates, k, z)
        scale(z, 1.0)
        explained = inner(z, z)
        if explained <= 2.0 * own <= LARGEST_KERNEL:
            return max(own - explained, 0.0)
        self.n_skipped += 1
        return -1.0

    @inline
    def is_novel(self, own: float, unexplained: float) -> bool:
        return unexplained > max(self.tolerance * own, math.sqrt(TINY))

    @routine
    def admit(self, x: Floats, own: float, k: Blocks, z: Blocks) -> float:
        """Gram-Schmidt: make x a basis vector and extend z. Returns what is still unexplained."""
        a, residual, scratch = stack_lanes(len(k)), stack_lanes(len(k)), stack_lanes(len(k))
        # Solve K a = k, and refine the answer once. Without that, each newcomer would inherit W's
        # rounding errors, enlarged.
        self.times(self.to_alpha, z, a)
        self.times(self.gram, a, residual)
        combine(residual, -1.0, k, 1.0)
        self.times(self.to_coordinates, residual, scratch)
        self.times(self.to_alpha, scratch, residual)
        combine(a, 1.0, residual, 1.0)
        unexplained = max(own - inner(a, k), 0.0)
        length = math.sqrt(unexplained + NUGGET * own)
        self.store(self.vacant, x, own, k)
        flat(a)[self.vacant] = -1.0
        scale(a, -1.0 / length)
        self.change_span(1.0, self.direction[: len(k)], a)
        combine(z, 1.0, self.direction, unexplained / length)
        return max(unexplained - (unexplained / length) ** 2, 0.0)

    @routine
    def store(self, slot: int, x: Floats, own: float, k: Blocks) -> None:
        """Lanes that are left over get x too, so that the kernel meets nothing but samples."""
        self.n_slots = max(self.n_slots, slot + 1)
        set_row(self.basis, slot, x)
        for spare in range(self.n_slots, WIDTH * self.n_used()):
            set_row(self.basis, spare, x)
        flat(self.nugget)[slot] = NUGGET * own
        flat(k)[slot] = own + NUGGET * own
        set_row(self.gram, slot, flat(k)[: self.n_slots])
        for block in range(len(k)):
            self.gram[block, slot] = k[block]

    @routine
    def change_span(self, sign: float, direction: Blocks, row: Blocks) -> None:
        """W += sign direction row^T, which adds or removes that direction."""
        self.add_outer(self.to_coordinates, sign, direction, row)
        self.add_outer(self.to_alpha, sign, row, direction)
        for block in range(len(row)):
            self.precision[block] += sign * row[block] * row[block]

    @routine
    def weakest(self, at_itself: bool) -> tuple[int, float]:
        """The slot whose eviction would lose least, and the square of that loss.

        The loss is a distance in feature space, or the change of the value at the vector itself.
        """
        losses = stack_lanes(len(self.alpha))
        for block in range(len(losses)):
            alpha, gap = self.alpha[block], 1.0 / abs(self.precision[block])
            losses[block] = alpha * alpha * (gap * gap if at_itself else gap)
        slot, least = 1 if self.vacant == 0 else 0, math.inf
        for i in range(self.n_slots):
            if flat(losses)[i] < least and i != self.vacant:
                slot, least = i, flat(losses)[i]
        return slot, least

    @routine
    def vacate(self, at_itself: bool) -> None:
        """After `admit`, find the next newcomer a slot: an unused one, or else the weakest's."""
        if self.n_slots > self.budget:
            self.evict(self.weakest(at_itself)[0])
        else:
            self.vacant = self.n_slots
            clear(self.direction)
            flat(self.direction)[self.vacant] = 1.0

    @inline
    def evict(self, slot: int) -> None:
        """Project everything off the direction that only this slot's vector has."""
        u, row = self.direction, stack_lanes(len(self.direction))
        for block in range(len(u)):
            u[block] = self.to_coordinates[block, slot]
        scale(u, 1.0 / math.sqrt(max(inner(u, u), TINY * TINY)))
        self.times(self.to_alpha, u, row)
        scale(row, 1.0)
        self.change_span(-1.0, u, row)
        lost = inner(u, self.w)
        combine(self.w, 1.0, u, -lost)
        combine(self.alpha, 1.0, row, -lost)
        # What rounding left of the vector goes too.
        clear(row)
        set_row(self.to_alpha, slot, flat(row)[: self.n_slots])
        for block in range(len(u)):
            self.to_coordinates[block, slot] = row[block]
        self.vacant, flat(self.precision)[slot], flat(self.alpha)[slot] = slot, 0.0, 0.0
