"""Kernels k(a, b): small immutable values, equal when their parameters are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.functions import kernels as states
from streamllm.compiled.functions.objects import KernelRowState
from streamllm.compiled.runtime.user_function import with_address
from streamllm.errors import SettingError, SnapshotError
from streamllm.functions.base import blocks_of, frozen
from streamllm.model import Model

__all__ = [
    "Custom",
    "HistogramIntersection",
    "Kernel",
    "Linear",
    "Offset",
    "Polynomial",
    "RadialBasis",
    "Sigmoid",
]


@dataclass(frozen=True)
class Kernel:
    """The base of the kernels. To bring your own, see `Custom`."""

    _state: ClassVar[type[states.KernelState]]
    _ranges: ClassVar[Mapping[str, tuple[float, ...]]] = {}

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.type is float):
            value = checks.number(name, getattr(self, name), *self._ranges.get(name, ()))
            object.__setattr__(self, name, value)

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Any:
        """k(a, b). For rows of samples on either side, the matrix of every pair."""
        b = checks.floats("b", b)
        values = self.against(frozen("b", np.atleast_2d(b), 2)).apply(a)
        return values if b.ndim == 2 else values[..., 0][()]

    def against(self, basis_vectors: np.ndarray) -> Model:
        """The model x -> (k(x, v) for v in basis_vectors)."""
        n_outputs, n_inputs = basis_vectors.shape
        parts = {"kernel": self.new_state(), "basis": blocks_of(basis_vectors)}
        return Model(KernelRowState(n_inputs=n_inputs, n_outputs=n_outputs, **parts))

    def new_state(self) -> states.KernelState:
        return self._state(**vars(self))

    def to_record(self) -> dict[str, Any]:
        return {"name": type(self).__name__, **vars(self)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Kernel":
        parameters = dict(record)
        return BUILT_IN[parameters.pop("name")](**parameters)


KernelLike: TypeAlias = Kernel | Callable[..., float]


@dataclass(frozen=True)
class Linear(Kernel):
    """a . b"""

    _state = states.LinearState


@dataclass(frozen=True)
class RadialBasis(Kernel):
    """exp(-gamma |a - b|^2). Raise gamma for finer detail, lower it for a smoother function."""

    gamma: float = 0.1
    _state = states.RadialBasisState
    _ranges: ClassVar = {"gamma": (0.0,)}


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma a . b + coef)^degree, kept within +-1e200."""

    gamma: float = 1.0
    coef: float = 0.0
    degree: float = 1.0
    _state = states.PolynomialState
    _ranges: ClassVar = {"degree": (0.0, 1e6)}


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(gamma a . b + coef)"""

    gamma: float = 0.1
    coef: float = -1.0
    _state = states.SigmoidState


@dataclass(frozen=True)
class HistogramIntersection(Kernel):
    """sum_j min(a_j, b_j), meant for samples with no negative value."""

    _state = states.HistogramIntersectionState


@dataclass(frozen=True)
class Offset(Kernel):
    """kernel(a, b) + offset, which lets a trainer learn a constant term."""

    kernel: Kernel
    offset: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "kernel", as_kernel(self.kernel))

    def new_state(self) -> states.KernelState:
        return states.OffsetState(kernel=self.kernel.new_state(), offset=self.offset)


@dataclass(frozen=True)
class Custom(Kernel):
    """Your own `@numba.njit` function of two 1-D float64 arrays. Where it raises, k is NaN.

    Wherever a kernel is asked for, the bare function will do.
    """

    function: Callable[..., float]

    def __post_init__(self) -> None:
        if not is_jitted(self.function):
            raise SettingError(
                f"the kernel is {self.function!r}, but must be an instance such as "
                "kernels.RadialBasis(0.1), or a function decorated with @numba.njit"
            )
        try:
            with_address(self.function)
        except (NumbaError, TypeError) as error:
            raise SettingError(
                f"the kernel {self.function.__name__} does not compile as a function of two 1-D "
                "float64 arrays that returns a number: Numba's reason is above"
            ) from error

    def new_state(self) -> states.KernelState:
        return states.CustomState(function=with_address(self.function).address)

    def to_record(self) -> dict[str, Any]:
        raise SnapshotError(
            f"the kernel {self.function.__name__} is your own code, which a snapshot never holds: "
            "save the arrays, and make the object again from them"
        )


BUILT_IN = {
    kind.__name__: kind
    for kind in (Linear, RadialBasis, Polynomial, Sigmoid, HistogramIntersection, Offset)
}
DEFAULT = RadialBasis()


def as_kernel(kernel: KernelLike) -> Kernel:
    if not isinstance(kernel, Kernel):
        return Custom(kernel)
    if type(kernel) not in (Custom, *BUILT_IN.values()):
        raise SettingError(
            f"the kernel is a {type(kernel).__name__}, which cannot be compiled: "
            "write your own kernel as a function decorated with @numba.njit"
        )
    return kernel
