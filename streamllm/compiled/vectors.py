"""Arithmetic on Lanes that every model uses."""

from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.lanes import (
    Lanes,
    broadcast,
    maximum,
    minimum,
    shift_into_exponent,
    where,
)
from streamllm.compiled.runtime.views import flat

LOG2_E = 1.4426950408889634
LN2 = 0.6931471805599453
# Adding this rounds to a whole number k, and leaves the biased exponent of 2^k in the low bits.
ROUNDER = 1.5 * 2.0**52 + 1023
# (e^r - 1) / r for |r| <= ln(2) / 2: its Taylor series, economised to degree 9.
SERIES = (
    1.0000000000000013,
    0.5000000000000006,
    0.16666666666615493,
    0.04166666666657286,
    0.008333333367388701,
    0.0013888888932586684,
    0.00019841190528351494,
    2.4801504223004426e-05,
    2.7632697153041465e-06,
    2.7626408708679167e-07,
)
# e^-230 is 1e-100. Products of smaller factors soon become denormal, which is slow.
NEGLIGIBLE = -230.0


@inline
def exp(x: Lanes, cutoff: float) -> Lanes:
    """e^x = 2^k e^r for x up to 709, and 0 below `cutoff`, which is at least -708.

    The relative error is 1e-15, plus less than what the rounding of x itself causes.
    """
    rounded = x * LOG2_E + ROUNDER
    r = x - (rounded - ROUNDER) * LN2
    c, r2 = SERIES, r * r
    even = c[0] + r2 * (c[2] + r2 * (c[4] + r2 * (c[6] + r2 * c[8])))
    odd = c[1] + r2 * (c[3] + r2 * (c[5] + r2 * (c[7] + r2 * c[9])))
    return where(x < cutoff, 0.0, shift_into_exponent(rounded) * (1.0 + r * (even + r * odd)))


@inline
def clip(x: Lanes, limit: Lanes) -> Lanes:
    """x, kept within +-limit."""
    return minimum(maximum(x, -limit), limit)


@inline
def dot(a: Blocks, b: Blocks) -> Lanes:
    """sum_j a[j] b[j], lane by lane. Either may hold floats instead of Lanes."""
    result = broadcast(0.0)
    for j in range(len(a)):
        result += a[j] * b[j]
    return result


@inline
def clear(a: Blocks) -> None:
    """Set a 1-D array of Lanes to 0."""
    for j in range(len(a)):
        a[j] = broadcast(0.0)


@inline
def unpack(blocks: Blocks, out: Floats) -> None:
    """Fill `out` from the first lanes of `blocks`."""
    for i in range(len(out)):
        out[i] = flat(blocks)[i]
