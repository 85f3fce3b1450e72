"""Matrices whose rows lie in lanes: `matrix[block, j]` is column j of eight rows.

Each routine works on as many rows and columns as its vectors have, which may be fewer than all.
"""

from collections.abc import Callable

from numpy import uintp

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, total, where
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import dot

TINY = 1e-70  # no product of four larger numbers is denormal


@inline
def as_it_is(value: Lanes, parameter: float) -> Lanes:
    return value


def row_sums(
    add_term: Callable[[Lanes, Lanes, Lanes], Lanes],
    finish: Callable[[Lanes, float], Lanes] = as_it_is,
) -> Callable[..., None]:
    """The routine for out[i] = finish(sum_j term(matrix[i, j], x[j]), parameter)."""

    def sums(matrix: Blocks, x: Floats, out: Blocks, parameter: float = 0.0) -> None:
        # Both halves at once: each addition need not wait for the one before it, and the caches
        # deliver two streams faster than one.
        half = (len(out) + 1) >> 1
        for upper in range(half):
            lower = uintp(min(upper + half, len(out) - 1))  # unsigned: no test for wrapping
            upper_rows, lower_rows = matrix[upper], matrix[lower]
            upper_sum, lower_sum = broadcast(0.0), broadcast(0.0)
            for j in range(len(x)):
                upper_sum = add_term(upper_sum, upper_rows[j], broadcast(x[j]))
                lower_sum = add_term(lower_sum, lower_rows[j], broadcast(x[j]))
            out[upper], out[lower] = finish(upper_sum, parameter), finish(lower_sum, parameter)

    # The cache and the linker go by name.
    sums.__qualname__ = f"sums_{add_term.__name__}_{finish.__name__}"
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
def flush(value: Lanes, smallest: float = TINY) -> Lanes:
    """0 in place of what is too small to matter, before it becomes denormal and slow."""
    return where(abs(value) < smallest, 0.0, value)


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
def set_cross(matrix: Blocks, i: int, values: Blocks, size: int) -> None:
    """Row and column i of a symmetric matrix."""
    set_row(matrix, i, flat(values)[:size])
    for block in range(len(values)):
        matrix[block, i] = values[block]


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
