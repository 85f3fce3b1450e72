"""`DistanceFunction`: a point in a kernel's feature space."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.functions.objects import DistanceState
from streamllm.errors import SettingError
from streamllm.functions.base import require_equal
from streamllm.functions.decision import DecisionFunction, Expansion
from streamllm.functions.kernels import DEFAULT, Kernel, KernelLike

ROWS = 256  # of the kernel matrix at a time
AGREEMENT = 1e-4  # of a given squared norm, relative to its terms: dlib may have summed floats
LARGEST_NORM = 1e300


class DistanceFunction(Expansion):
    """The point c = sum_i alpha_i phi(basis_vectors_i), where kernel(a, b) = phi(a) . phi(b).

    `f(x)` is |c - phi(x)|, and `f(other)` the distance to another such point. Points of one kernel
    add and subtract, and numbers scale them. A `squared_norm` that is given is checked, and kept.
    """

    _parts = ("alpha", "kernel", "basis_vectors", "squared_norm")
    __array_ufunc__ = None  # so that a NumPy number times a point is a point

    def __init__(
        self,
        alpha: ArrayLike = (),
        kernel: KernelLike = DEFAULT,
        basis_vectors: ArrayLike = (),
        squared_norm: float | None = None,
    ) -> None:
        if isinstance(alpha, Kernel | Expansion):
            raise SettingError(
                f"alpha is {alpha!r}, but must be numbers: for dlib's other constructors, "
                "use kernel=, from_sample or from_decision_function"
            )
        fields = self._expand(alpha, kernel, basis_vectors)
        computed, size = self._product(self)
        self._finish(fields, computed if squared_norm is None else squared_norm)
        if not abs(self.squared_norm - computed) <= AGREEMENT * size:
            raise SettingError(
                f"squared_norm is {squared_norm}, but alpha' K alpha is {computed}: "
                "leave it out to have it computed"
            )

    @classmethod
    def from_sample(cls, kernel: KernelLike, x: ArrayLike) -> Self:
        """The point phi(x)."""
        return cls([1.0], kernel, checks.parameter("x", np.atleast_1d(x), (None,))[None])

    @classmethod
    def from_decision_function(cls, function: DecisionFunction) -> Self:
        """The point that it stands for, without its `b`."""
        if not isinstance(function, DecisionFunction):
            raise SettingError(f"function is {function!r}, but must be a DecisionFunction")
        return cls(function.alpha, function.kernel, function.basis_vectors)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Takes the norm as it is, which saves work quadratic in the number of basis vectors."""
        point = cls.__new__(cls)
        fields = point._expand(record["alpha"], record["kernel"], record["basis_vectors"])
        point._finish(fields, record["squared_norm"])
        return point

    def __add__(self, other: "DistanceFunction") -> Self:
        return self._sum(other, 1.0) if isinstance(other, DistanceFunction) else NotImplemented

    def __sub__(self, other: "DistanceFunction") -> Self:
        return self._sum(other, -1.0) if isinstance(other, DistanceFunction) else NotImplemented

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        factor = checks.number("the factor", factor)
        return self._with(alpha=self.alpha * factor, squared_norm=self.squared_norm * factor**2)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Self:
        if not isinstance(divisor, Real):
            return NotImplemented
        divisor = checks.number("the divisor", divisor)
        squared_norm = self.squared_norm / divisor / divisor
        return self._with(alpha=self.alpha / divisor, squared_norm=squared_norm)

    def _call(self, x: Any) -> Any:
        if isinstance(x, DistanceFunction):
            return math.sqrt(max(self._norm_of_sum(x, -1.0), 0.0))
        return super()._call(x)

    def _finish(self, fields: dict[str, Any], squared_norm: float) -> None:
        self.squared_norm = checks.number("squared_norm", squared_norm, -LARGEST_NORM, LARGEST_NORM)
        super().__init__(DistanceState(**fields, squared_norm=self.squared_norm))

    def _with(self, **changes: Any) -> Self:
        return self.from_record(self.to_record() | changes)

    def _product(self, other: "DistanceFunction") -> tuple[float, float]:
        """The inner product of two points, and the sum of its terms' sizes."""
        product = size = 0.0
        if len(self.alpha) and len(other.alpha):
            row = self.kernel.against(other.basis_vectors)
            for start in range(0, len(self.alpha), ROWS):
                rows = slice(start, start + ROWS)
                terms = self.alpha[rows, None] * row.apply(self.basis_vectors[rows]) * other.alpha
                product, size = product + terms.sum(), size + np.abs(terms).sum()
        return float(product), float(size)

    def _norm_of_sum(self, other: "DistanceFunction", sign: float) -> float:
        """|self + sign other|^2"""
        if self.kernel != other.kernel:
            raise SettingError(
                f"the kernels are {self.kernel} and {other.kernel}, but must be equal: "
                "the points lie in different spaces"
            )
        if self.n_inputs and other.n_inputs:
            require_equal({"inputs on the left": self.n_inputs, "on the right": other.n_inputs})
        return self.squared_norm + other.squared_norm + 2.0 * sign * self._product(other)[0]

    def _sum(self, other: "DistanceFunction", sign: float) -> Self:
        squared_norm = self._norm_of_sum(other, sign)
        bases = [point.basis_vectors for point in (self, other) if point.n_inputs]
        return self._with(
            alpha=np.concatenate([self.alpha, sign * other.alpha]),
            basis_vectors=np.concatenate(bases) if bases else (),
            squared_norm=squared_norm,
        )
