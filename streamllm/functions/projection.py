"""`ProjectionFunction`: coordinates in a kernel's feature space."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm.compiled.functions.objects import ProjectionState
from streamllm.compiled.runtime.blocks import to_blocks
from streamllm.errors import SettingError
from streamllm.functions.base import Function, blocks_of, frozen, require_equal
from streamllm.functions.kernels import DEFAULT, KernelLike, as_kernel

RANK_TOLERANCE = 1e-12  # an eigenvalue below this share of the largest is mostly rounding


class ProjectionFunction(Function):
    """f(x) = weights @ (kernel(x, v) for v in basis_vectors)

    `weights` has shape (outputs, n) and `basis_vectors` (n, inputs).
    """

    _parts = ("weights", "kernel", "basis_vectors")
    _gives_array = True
    __call__ = Function.apply

    def __init__(
        self, weights: ArrayLike = (), kernel: KernelLike = DEFAULT, basis_vectors: ArrayLike = ()
    ) -> None:
        self.weights, self.kernel = frozen("weights", weights, 2), as_kernel(kernel)
        self.basis_vectors = frozen("basis_vectors", basis_vectors, 2)
        n_basis, n_inputs = self.basis_vectors.shape
        require_equal({"columns of weights": self.weights.shape[1], "basis vectors": n_basis})
        if n_inputs and not self.out_vector_size:
            raise SettingError("weights has no rows, but must have one for each output")
        state = ProjectionState(
            n_inputs=n_inputs,
            n_outputs=self.out_vector_size,
            kernel=self.kernel.new_state(),
            basis=blocks_of(self.basis_vectors),
            weights=to_blocks(self.weights),
        )
        super().__init__(state)

    @property
    def out_vector_size(self) -> int:
        return len(self.weights)

    @classmethod
    def from_basis(cls, kernel: KernelLike, basis_vectors: ArrayLike) -> Self:
        """Orthonormal coordinates for the span of the basis vectors, the strongest first.

        Then f(a) . f(b) = kernel(a, b) wherever a or b lies in that span, so a linear method on
        f(x) is a kernel method on x. Vectors that depend on the others add no output.
        """
        kernel, basis = as_kernel(kernel), frozen("basis_vectors", basis_vectors, 2)
        gram = kernel(basis, basis) if len(basis) else np.zeros((1, 1))
        if not (np.isfinite(gram).all() and np.diag(gram).max() > 0):
            raise SettingError(
                f"the {len(basis)} basis vectors span nothing under {kernel}: "
                "it must be finite for all, and k(v, v) positive for at least one"
            )
        strengths, directions = np.linalg.eigh(gram)
        kept = strengths > RANK_TOLERANCE * strengths[-1]
        return cls((directions[:, kept] / np.sqrt(strengths[kept])).T[::-1], kernel, basis)
