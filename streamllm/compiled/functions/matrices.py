"""Matrices whose rows lie in lanes: `matrix[block, j]` is column j of eight rows.

Each routine works on as many rows and columns as its vectors have, which may be fewer than all.
"""

from collections.abc import Callable

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, total, where
from streamllm.compiled.runtime.views import unpacked
from streamllm.compiled.vectors import dot

TINY = 1e-70  # no product of four larger numbers is denormal

RowSums = Callable[[Blocks, Floats, Blocks], None]


def row_sums(add_term: Callable[[Lanes, Lanes, Lanes], Lanes]) -> RowSums:
    """The routine `(matrix, x, out)` for out[i] = sum_j term(matrix[i, j], x[j])."""

    def sums(matrix: Blocks, x: Floats, out: Blocks) -> None:
        for block in range(len(out)):
            # Two sums, so that each addition need not wait for the one before it.
            rows, even, odd = matrix[block], broadcast(0.0), broadcast(0.0)
            for pair in range(len(x) >> 1):
                even = add_term(even, rows[2 * pair], broadcast(x[2 * pair]))
                odd = add_term(odd, rows[2 * pair + 1], broadcast(x[2 * pair + 1]))
            if len(x) & 1:
                even = add_term(even, rows[len(x) - 1], broadcast(x[len(x) - 1]))
            out[block] = even + odd

    sums.__qualname__ = f"sums_{add_term.__name__}"  # the cache and the linker go by name
    return inline(sums)


@inline
def add_product(partial: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return partial + a * b


multiply = row_sums(add_product)


@inline
def inner(a: Blocks, b: Blocks) -> float:
    """a . b"""
    return total(dot(a, b))


@inline
def flush(value: Lanes) -> Lanes:
    """0 in place of what is too small to matter, before it becomes denormal and slow."""
    return where(abs(value) < TINY, 0.0, value)


@inline
def add_outer(matrix: Blocks, factor: float, a: Blocks, b: Floats) -> None:
    """matrix += factor a b^T"""
    for block in range(len(a)):
        rows, scaled = matrix[block], factor * a[block]
        for j in range(len(b)):
            rows[j] += scaled * b[j]


@inline
def set_row(matrix: Blocks, i: int, values: Floats) -> None:
    for j in range(len(values)):
        unpacked(matrix)[i // WIDTH, j, i % WIDTH] = values[j]


@inline
def scale(a: Blocks, p: float) -> None:
    """a <- p a, flushed"""
    for block in range(len(a)):
        a[block] = flush(p * a[block])


@inline
def combine(a: Blocks, p: float, b: Blocks, q: float) -> None:
    """a <- p a + q b, flushed"""
    for block in range(len(a)):
        a[block] = flush(p * a[block] + q * b[block])
