"""Kernels k(a, b), each worked out for one sample and all the basis vectors at once."""

from streamllm.compiled.functions.matrices import (
    block_pair,
    inner,
    multiply,
    n_pairs,
    pair_sums,
    row_sums,
)
from streamllm.compiled.protocol import Blocks, Floats
from streamllm.compiled.runtime import State, inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH, Lanes, broadcast, maximum, minimum, total, where
from streamllm.compiled.runtime.user_function import call_at
from streamllm.compiled.runtime.views import flat, floats_at
from streamllm.compiled.vectors import exp

FAINTEST = -500.0  # e^-500 is 7e-218. Below it, a weighted kernel value could be denormal.
WIDE, LONG = 32, 16  # inputs and blocks
HUGE = 1e200  # weighted sums of such kernel values are still finite


class KernelState(State):
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        """out[i] = k(x, basis[i]), for the first `len(out)` blocks."""
        raise NotImplementedError

    @inline
    def weighted_sum(self, x: Floats, basis: Blocks, alpha: Blocks) -> float:
        """sum_i alpha_i k(x, basis[i])"""
        return sum_of_row(self, x, basis, alpha)

    @routine
    def diagonal(self, x: Floats) -> float:
        """k(x, x)"""
        out = stack_lanes(1)
        self.row(x, floats_at(x.ctypes.data, (1, len(x))), out)
        return out[0][0]


@inline
def sum_of_row(kernel: KernelState, x: Floats, basis: Blocks, alpha: Blocks) -> float:
    k = stack_lanes(len(alpha))
    kernel.row(x, basis, k)
    return inner(alpha, k)


class LinearState(KernelState):
    @inline
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        multiply(basis, x, out)


@inline
def add_squared_difference(partial: Lanes, a: Lanes, b: Lanes) -> Lanes:
    difference = b - a
    return partial + difference * difference


@inline
def gaussian(squared_distance: Lanes, gamma: float) -> Lanes:
    return exp(maximum(-gamma * squared_distance, FAINTEST - 1.0), FAINTEST)


squared_distances = row_sums(add_squared_difference)
add_squares = pair_sums(add_squared_difference)


class RadialBasisState(KernelState):
    gamma: float

    @inline
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        gamma = self.gamma
        squared_distances(basis, x, out)
        for block in range(len(out)):
            out[block] = gaussian(out[block], gamma)

    @inline
    def weighted_sum(self, x: Floats, basis: Blocks, alpha: Blocks) -> float:
        if len(x) < WIDE or len(alpha) < LONG:
            return sum_of_row(self, x, basis, alpha)
        return self.wide_sum(x, basis, alpha)

    @routine
    def wide_sum(self, x: Floats, basis: Blocks, alpha: Blocks) -> float:
        """One pass, where each pair's exponentials fill the waits for the next pair's memory."""
        gamma, n, zero, quarter = self.gamma, len(alpha), broadcast(0.0), len(x) // 16 * 4
        result, last = zero, block_pair(0, n)
        squares = add_squares((zero, zero), basis, last, x, 0, len(x))
        for upper in range(1, n_pairs(n)):
            pair = block_pair(upper, n)
            partial = add_squares((zero, zero), basis, pair, x, 0, quarter)
            result += alpha[last[0]] * gaussian(squares[0], gamma)
            partial = add_squares(partial, basis, pair, x, quarter, 3 * quarter)
            result += alpha[last[1]] * gaussian(squares[1], gamma)
            squares, last = add_squares(partial, basis, pair, x, 3 * quarter, len(x)), pair
        result += alpha[last[0]] * gaussian(squares[0], gamma)
        if n % 2 == 0:  # else that block has had its turn
            result += alpha[last[1]] * gaussian(squares[1], gamma)
        return total(result)

    @inline
    def diagonal(self, x: Floats) -> float:
        return 1.0


@inline
def whole_power(base: Lanes, exponent: int) -> Lanes:
    """By repeated squaring."""
    result = base if exponent & 1 else broadcast(1.0)
    while exponent > 1:
        base, exponent = base * base, exponent >> 1
        if exponent & 1:
            result *= base
    return result


class PolynomialState(KernelState):
    gamma: float
    coef: float
    degree: float

    @routine
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        multiply(basis, x, out)
        gamma, coef, degree = self.gamma, self.coef, self.degree
        for block in range(len(out)):
            if degree == int(degree):
                out[block] = whole_power(gamma * out[block] + coef, int(degree))
            else:
                for i in range(WIDTH * block, WIDTH * (block + 1)):
                    flat(out)[i] = (gamma * flat(out)[i] + coef) ** degree
            out[block] = minimum(HUGE, maximum(-HUGE, out[block]))  # in this order, NaN stays


@inline
def tanh(z: Lanes) -> Lanes:
    """Near 0, where 1 - e^-2z would cancel, its Taylor series."""
    size = minimum(abs(z), 20.0)
    decay, square = exp(-2.0 * size, FAINTEST), size * size
    series = size * (1.0 - square * (1 / 3 - square * (2 / 15 - square * (17 / 315))))
    result = where(size < 0.02, series, (1.0 - decay) / (1.0 + decay))
    return where(z < 0.0, -result, result)


class SigmoidState(KernelState):
    gamma: float
    coef: float

    @routine
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        multiply(basis, x, out)
        gamma, coef = self.gamma, self.coef
        for block in range(len(out)):
            out[block] = tanh(gamma * out[block] + coef)


@inline
def add_minimum(partial: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return partial + minimum(b, a)


intersections, add_minima = row_sums(add_minimum), pair_sums(add_minimum)


class HistogramIntersectionState(KernelState):
    @inline
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        intersections(basis, x, out)

    @inline
    def weighted_sum(self, x: Floats, basis: Blocks, alpha: Blocks) -> float:
        """With no row in between, which would cost as much as this kernel does."""
        result, zero = broadcast(0.0), broadcast(0.0)
        for upper in range(n_pairs(len(alpha))):
            pair = block_pair(upper, len(alpha))
            sums = add_minima((zero, zero), basis, pair, x, 0, len(x))
            result += alpha[pair[0]] * sums[0]
            if upper < len(alpha) >> 1:
                result += alpha[pair[1]] * sums[1]
        return total(result)


class OffsetState(KernelState):
    kernel: KernelState
    offset: float

    @inline
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        self.kernel.row(x, basis, out)
        for block in range(len(out)):
            out[block] += self.offset


class CustomState(KernelState):
    function: int  # the address of a user's k(a, b)

    @routine
    def row(self, x: Floats, basis: Blocks, out: Blocks) -> None:
        """The function gets copies, so that it can change neither the sample nor the model."""
        a, b = stack(len(x)), stack(len(x))
        for i in range(len(out) * WIDTH):
            for j in range(len(x)):
                a[j], b[j] = x[j], broadcast(basis[i // WIDTH, j])[i % WIDTH]
            flat(out)[i] = call_at(self.function, a.ctypes.data, b.ctypes.data, len(x))
