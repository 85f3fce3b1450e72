"""`DecisionFunction`: what a support vector machine or a kernel regression has learned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.functions.objects import DecisionState
from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime.blocks import to_blocks
from streamllm.functions.base import Function, blocks_of, frozen, require_equal
from streamllm.functions.kernels import DEFAULT, KernelLike, as_kernel
from streamllm.functions.labels import Labels


class Expansion(Function):
    """Weighted basis vectors: `alpha` has shape (n,) and `basis_vectors` (n, inputs)."""

    def _expand(self, alpha: ArrayLike, kernel: KernelLike, basis: ArrayLike) -> dict[str, Any]:
        """Take the parts. Returns their fields of the state."""
        self.alpha, self.kernel = frozen("alpha", alpha, 1), as_kernel(kernel)
        self.basis_vectors = frozen("basis_vectors", basis, 2)
        n_basis, n_inputs = self.basis_vectors.shape
        require_equal({"values of alpha": len(self.alpha), "basis vectors": n_basis})
        return {
            "n_inputs": n_inputs,
            "n_outputs": 1,
            "kernel": self.kernel.new_state(),
            "basis": blocks_of(self.basis_vectors),
            "alpha": to_blocks(self.alpha),
        }

    def _for_width(self, n_inputs: int) -> Function:
        no_rows: Floats = np.empty((0, n_inputs))
        return self.from_record(self.to_record() | {"basis_vectors": no_rows})


class DecisionFunction(Expansion):
    """f(x) = sum_i alpha_i kernel(x, basis_vectors_i) - b

    labels: (negative, positive) makes it a classifier, which predicts the second where f(x) > 0.
    """

    _parts = ("alpha", "b", "kernel", "basis_vectors", "labels")

    def __init__(
        self,
        alpha: ArrayLike = (),
        b: float = 0.0,
        kernel: KernelLike = DEFAULT,
        basis_vectors: ArrayLike = (),
        labels: Iterable[Any] | None = None,
    ) -> None:
        self.b = checks.number("b", b)
        self._classes = None if labels is None else Labels(labels, threshold=0.0)
        super().__init__(DecisionState(**self._expand(alpha, kernel, basis_vectors), b=self.b))
