"""Matrices whose rows lie in lanes: `matrix[block, j]` is column j of eight rows.

Each routine works on as many rows and columns as its vectors have, which may be fewer than all.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numpy import uintp

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, total, where
from streamllm.compiled.runtime.views import flat, unpacked
from streamllm.compiled.vectors import dot

Term = Callable[[Lanes, Lanes, Lanes], Lanes]
Pair = tuple[Any, Any]

TINY = 1e-70  # no product of four larger numbers is denormal


@inline
def block_pair(upper: int, n_blocks: int) -> Pair:
    """A block of each half. Of an odd number, the last comes twice.

    Worked on together, an addition need not wait for the one before it, and the caches deliver two
    streams faster than one.
    """
    return uintp(upper), uintp(min(upper + n_pairs(n_blocks), n_blocks - 1))  # no test for wrapping


@inline
def n_pairs(n_blocks: int) -> int:
    return (n_blocks + 1) >> 1


def named(function: Callable[..., Any], part: Callable[..., Any]) -> Callable[..., Any]:
    """An inline routine from a closure over `part`. The cache and the linker go by name."""
    function.__qualname__ = f"{function.__name__}_{part.__name__}"
    return inline(function)


@cache
def pair_sums(add_term: Term) -> Callable[..., Pair]:
    """The routine that adds term(matrix[i, j], x[j]) over some columns j, for a pair of blocks."""

    def add(sums: Pair, matrix: Blocks, pair: Pair, x: Floats, start: int, end: int) -> Pair:
        (upper_sum, lower_sum), upper, lower = sums, matrix[pair[0]], matrix[pair[1]]
        for j in range(uintp(start), uintp(end)):
            upper_sum = add_term(upper_sum, upper[j], broadcast(x[j]))
            lower_sum = add_term(lower_sum, lower[j], broadcast(x[j]))
        return upper_sum, lower_sum

    return named(add, add_term)


def row_sums(add_term: Term) -> Callable[..., None]:
    """The routine for out[i] = sum_j term(matrix[i, j], x[j])."""
    add = pair_sums(add_term)

    def sums(matrix: Blocks, x: Floats, out: Blocks) -> None:
        zero = broadcast(0.0)
        for upper in range(n_pairs(len(out))):
            pair = block_pair(upper, len(out))
            out[pair[0]], out[pair[1]] = add((zero, zero), matrix, pair, x, 0, len(x))

    return named(sums, add_term)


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
