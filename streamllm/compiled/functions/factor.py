"""The kernel matrix of a changing set of vectors, as K = L D L^T with ones on L's diagonal.

A vector keeps its *slot* for life. Its *position* in L is its rank by age. Substitution needs no
inverse, so a newcomer does not inherit the rounding errors of those before it.
"""

from numpy import integer, intp, uintp
from numpy.typing import NDArray

from streamllm.compiled.functions.matrices import flush, inner
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, less_product, total, where
from streamllm.compiled.runtime.views import flat, load, unpacked
from streamllm.compiled.vectors import clear

Index = int | integer  # unsigned in hot loops, which saves the test for a negative one
SMALLEST = 1e-29  # in L: eight such factors, a block's worth, leave a flushed value normal


@inline
def lane_numbers() -> Lanes:
    numbers = stack_lanes(1)
    for i in range(WIDTH):
        flat(numbers)[i] = i
    return numbers[0]


@inline
def at(lower: Blocks, block: Index, column: Index) -> Lanes:
    return lower[uintp(block), uintp(column)]


@inline
def entry(lower: Blocks, block: Index, lane: int, column: Index) -> float:
    return unpacked(lower)[uintp(block), uintp(column), lane]


@inline
def forward(lower: Blocks, v: Blocks) -> None:
    """v <- L^-1 v"""
    x = stack(WIDTH)
    for block in range(len(v)):
        j, rest = WIDTH * block, flush(v[block])
        for i in range(WIDTH):
            x[i] = rest[i]
            for earlier in range(WIDTH - 1):
                if earlier < i:
                    x[i] = less_product(x[i], entry(lower, block, i, j + earlier), x[earlier])
        v[block] = flush(load(x, 0))
        for below in range(uintp(block + 1), uintp(len(v))):
            rest = v[below]
            for i in range(WIDTH):
                rest -= at(lower, below, j + i) * x[i]
            v[below] = rest


@inline
def four_products(lower: Blocks, j: int, v: Blocks, n_solved: int) -> tuple[float, ...]:
    """Columns j to j + 3, each times v, over its last `n_solved` blocks."""
    a = b = c = d = broadcast(0.0)
    for back in range(n_solved):  # the block that was solved last is needed last
        block = uintp(len(v) - 1 - back)
        a, b = a + at(lower, block, j) * v[block], b + at(lower, block, j + 1) * v[block]
        c, d = c + at(lower, block, j + 2) * v[block], d + at(lower, block, j + 3) * v[block]
    return total(a), total(b), total(c), total(d)


@inline
def backward(lower: Blocks, v: Blocks, out: Blocks) -> None:
    """out = L^-T v"""
    x = stack(WIDTH)
    for back in range(len(out)):
        block = len(out) - 1 - back
        j = WIDTH * block
        known = four_products(lower, j, out, back) + four_products(lower, j + 4, out, back)
        for up in range(WIDTH):
            i = WIDTH - 1 - up
            x[i] = flat(v)[uintp(j + i)] - known[i]
            for done in range(WIDTH - 1):
                later = WIDTH - 1 - done
                if later > i:
                    x[i] = less_product(x[i], entry(lower, block, later, j + i), x[later])
        out[uintp(block)] = flush(load(x, 0))


@inline
def moved_up(lower: Blocks, block: Index, column: Index) -> Lanes:
    """A block as it is once the column has moved up a row. A block of zeros follows the last."""
    start = WIDTH * (int(block) * lower.shape[1] + int(column))
    own = load(flat(lower), uintp(start + 1))
    following = load(flat(lower), uintp(start + WIDTH * lower.shape[1] - (WIDTH - 1)))
    return where(lane_numbers() < WIDTH - 1, own, following)


@inline
def close_up(lower: Blocks, i: int, n_blocks: int, row: Floats) -> None:
    """Take row i out of the columns up to i, into `row`."""
    first, above = uintp(i // WIDTH), lane_numbers() < i % WIDTH
    for j in range(i + 1):
        kept, row[j] = lower[first, j], entry(lower, first, i % WIDTH, j)
        for block in range(first, uintp(n_blocks)):
            moved = moved_up(lower, block, j)
            lower[block, j] = where(above, kept, moved) if block == first else moved


class FactorState(State):
    size: int
    order: NDArray[intp]  # the slot at each position, and after those the vacant ones
    lower: Blocks  # (blocks + 1, columns): L, with zeros on its diagonal
    inverse_diagonal: Blocks  # D^-1

    @inline
    def n_blocks(self) -> int:
        return (self.size + WIDTH - 1) // WIDTH

    @inline
    def row_for(self, k: Blocks, row: Blocks) -> float:
        """row = D^-1 L^-1 k, which a vector with kernel values k adds to L. Returns k' K^-1 k."""
        z = stack_lanes(self.n_blocks())
        clear(z)
        for position in range(self.size):
            flat(z)[position] = flat(k)[uintp(self.order[position])]
        forward(self.lower, z)
        for block in range(len(z)):
            row[block] = flush(z[block] * self.inverse_diagonal[block])
        return inner(z, row)

    @inline
    def coefficients(self, row: Blocks, a: Blocks) -> None:
        """a = L^-T row = K^-1 k, which is 0 in vacant slots."""
        solved = stack_lanes(self.n_blocks())
        backward(self.lower, row, solved)
        clear(a)
        for position in range(self.size):
            flat(a)[uintp(self.order[position])] = flat(solved)[position]

    @routine
    def append(self, row: Blocks, gap: float) -> None:
        """Add a vector whose squared distance from the others' span is `gap`."""
        last = self.size
        for position in range(last):
            value = 0.0 if abs(flat(row)[position]) < SMALLEST else flat(row)[position]
            unpacked(self.lower)[last // WIDTH, position, last % WIDTH] = value
        flat(self.inverse_diagonal)[last], self.size = 1.0 / gap, last + 1

    @routine
    def remove(self, position: int, row: Blocks) -> float:
        """Take a vector out. Fills the row, and returns the gap, that would append it again.

        Its column w, of weight d, goes into the younger vectors' factor as the update d w w^T.
        """
        lower, inverse, order = self.lower, flat(self.inverse_diagonal), self.order
        n, slot, precision = self.n_blocks(), order[position], inverse[position]
        w, numbers = stack_lanes(n), lane_numbers()
        clear(row)
        close_up(lower, position, n, flat(row))
        for block in range(n):
            w[block] = lower[block, position]
        for j in range(uintp(position), uintp(self.size - 1)):
            first, lane, old = uintp(j // WIDTH), uintp(j % WIDTH), uintp(j + 1)
            p = flat(w)[j] if abs(flat(w)[j]) >= SMALLEST else 0.0
            before, precision = precision, precision + p * p * inverse[old]
            share = inverse[old] / precision
            flat(row)[j], inverse[j], order[j] = p * share, before * share, order[old]
            for block in range(first, uintp(n)):
                column = moved_up(lower, block, old)
                w[block] = rest = w[block] - p * column
                lower[block, j] = flush(column + p * share * rest, SMALLEST)
            lower[first, j] *= where(numbers > lane, 1.0, 0.0)
        self.size -= 1
        order[self.size] = slot
        return 1.0 / precision
