"""The values of the function objects.

Lanes left over in a last block repeat its last basis vector, with weight 0. A kernel therefore
never meets a vector that the user did not give, for which it might be undefined.
"""

import inspect
import math
from typing import Any

from streamllm.compiled.functions.kernels import KernelState
from streamllm.compiled.functions.matrices import multiply
from streamllm.compiled.protocol import Blocks, Floats, ModelState
from streamllm.compiled.runtime import inline, routine, stack, stack_lanes
from streamllm.compiled.runtime.lanes import WIDTH, broadcast, greatest, least, maximum, where
from streamllm.compiled.runtime.turns import next_turn
from streamllm.compiled.runtime.views import flat
from streamllm.compiled.status import LARGEST
from streamllm.compiled.vectors import dot, unpack

EPSILON = 2.0**-52
PART = 4096  # Lanes of a basis, or 256 KB: half of a modest L2 cache


@inline
def expansion(kernel: KernelState, basis: Blocks, alpha: Blocks, x: Floats) -> float:
    """sum_i alpha_i k(x, basis_i)"""
    if len(alpha) * len(x) > PART:
        return expansion_in_parts(kernel, basis, alpha, x)
    return kernel.weighted_sum(x, basis, alpha)


@routine
def expansion_in_parts(kernel: KernelState, basis: Blocks, alpha: Blocks, x: Floats) -> float:
    """Forwards and backwards in turns, so as to start with what the last call left in the cache.

    The parts' sums are always added in one order, so the direction changes no bit.
    """
    size = 2 * (PART // (2 * len(x)) + 1)  # in blocks, which are worked on in pairs
    sums, backwards = stack((len(alpha) + size - 1) // size), next_turn()
    for i in range(len(sums)):
        part = len(sums) - 1 - i if backwards else i
        blocks = slice(part * size, (part + 1) * size)
        sums[part] = part_sum(kernel, basis[blocks], alpha[blocks], x)
    result = 0.0
    for part in range(len(sums)):
        result += sums[part]
    return result


@routine
def part_sum(kernel: KernelState, basis: Blocks, alpha: Blocks, x: Floats) -> float:
    """Not inlined, so that each part gives its scratch back."""
    return kernel.weighted_sum(x, basis, alpha)


@inline
def distance(point: Any, alpha: Blocks, x: Floats) -> float:
    """|c - phi(x)|, where c = sum_i alpha_i phi(basis_i)"""
    product = expansion(point.kernel, point.basis, alpha, x)
    square = point.squared_norm + point.kernel.diagonal(x) - 2.0 * product
    return 0.0 if square < 0.0 else math.sqrt(square)


class FunctionState(ModelState):
    @inline
    def is_initialized(self) -> bool:
        return self.n_inputs > 0


class KernelRowState(FunctionState):
    kernel: KernelState
    basis: Blocks

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        k = stack_lanes(len(self.basis))
        self.kernel.row(x, self.basis, k)
        unpack(k, out)


class DecisionState(FunctionState):
    kernel: KernelState
    basis: Blocks  # (blocks, inputs)
    alpha: Blocks  # (blocks,)
    b: float

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = expansion(self.kernel, self.basis, self.alpha, x) - self.b


class DistanceState(FunctionState):
    kernel: KernelState
    basis: Blocks
    alpha: Blocks
    squared_norm: float

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        out[0] = distance(self, self.alpha, x)


class ProjectionState(FunctionState):
    kernel: KernelState
    basis: Blocks
    weights: Blocks  # (blocks of outputs, basis vectors)

    @routine
    def predict(self, x: Floats, out: Floats) -> None:
        k, projected = stack_lanes(len(self.basis)), stack_lanes(len(self.weights))
        self.kernel.row(x, self.basis, k)
        multiply(self.weights, flat(k)[: self.weights.shape[1]], projected)
        unpack(projected, out)


class MulticlassState(FunctionState):
    weights: Blocks  # (blocks of classes, inputs)
    b: Blocks
    index: Blocks  # each lane's class

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        if len(self.b) == 1:  # up to eight classes: with its size known, this stays in registers
            products = stack_lanes(1)
            products[0] = dot(self.weights[0], x)
            self.choose(products, out)
        else:
            products = stack_lanes(len(self.b))
            multiply(self.weights, x, products)
            self.choose(products, out)

    @inline
    def predict_sparse(self, indices: Any, values: Floats, out: Floats) -> None:
        products = stack_lanes(len(self.b))
        for block in range(len(products)):
            partial = broadcast(0.0)
            for i in range(len(indices)):
                if indices[i] < self.n_inputs:
                    partial += self.weights[block, indices[i]] * values[i]
            products[block] = partial
        self.choose(products, out)

    @inline
    def choose(self, products: Blocks, out: Floats) -> None:
        """out = (the first class with the best score, that score)"""
        best, winner = broadcast(-math.inf), broadcast(0.0)
        for block in range(len(products)):
            score = products[block] - self.b[block]
            winner, best = where(score > best, self.index[block], winner), maximum(score, best)
        top = greatest(best)
        out[0], out[1] = least(where(best == top, winner, WIDTH * len(products))), top


@inline
def logistic(t: float) -> float:
    """1 / (1 + e^t), with no overflow and no denormal."""
    small = 0.0 if abs(t) > 700.0 else math.exp(-abs(t))
    return (small if t > 0.0 else 1.0) / (1.0 + small)


@routine
def as_libsvm_reports(exact: float) -> float:
    """Wu, Lin and Weng's iteration for coupling probabilities, written out for two classes.

    It converges to `exact`, but scikit-learn's libsvm stops it up to 0.005 short.
    """
    r, p = min(max(exact, 1e-7), 1.0 - 1e-7), 0.5
    for _ in range(100):
        gap = r - p
        if max(abs(gap * (gap - r)), abs(gap * (gap + 1.0 - r))) < 0.0025:
            break
        p /= 1.0 + gap * (gap - r) / (r * r)
        gap = r - p
        step = gap * (gap + 1.0 - r) / ((1.0 - r) * (1.0 - r))
        p = (p + step) / (1.0 + step)
    return p


def libsvm_boundary(beta: float) -> float:
    """What it reports for a score of 0. For Python, which need compile nothing to know."""
    return float(inspect.unwrap(as_libsvm_reports)(inspect.unwrap(logistic)(beta)))


class ProbabilisticState(FunctionState):
    function: ModelState
    alpha: float
    beta: float
    like_libsvm: int
    boundary: float  # the probability at which the label changes

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        self.function.predict(x, out)
        score = out[0]
        out[0] = logistic(self.alpha * score + self.beta)
        if self.like_libsvm:
            out[0] = as_libsvm_reports(out[0])
            if out[0] == self.boundary and score > 0.0:  # a range of scores all give 0.5
                out[0] += math.copysign(EPSILON, -self.alpha)


class NormalizerState(FunctionState):
    means: Floats
    inverse_deviations: Floats

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        """Clipped, so that the result is a sample that any model accepts."""
        for j in range(len(x)):
            scaled = (x[j] - self.means[j]) * self.inverse_deviations[j]
            out[j] = min(max(scaled, -LARGEST), LARGEST)


class NormalizedState(FunctionState):
    normalizer: NormalizerState
    function: ModelState

    @inline
    def predict(self, x: Floats, out: Floats) -> None:
        normalized = stack(len(x))
        self.normalizer.predict(x, normalized)
        self.function.predict(normalized, out)
