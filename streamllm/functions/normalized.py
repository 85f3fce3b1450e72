"""Scaling samples before a function sees them."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.functions.objects import NormalizedState, NormalizerState
from streamllm.errors import SampleError, SettingError
from streamllm.functions.base import Function, frozen, require_equal
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.wrapper import Wrapper
from streamllm.model import Model


class VectorNormalizer(Function):
    """(x - means) * inverse_deviations, kept within +-1e100."""

    _parts = ("means", "inverse_deviations")
    _gives_array = True
    __call__ = Function.apply

    def __init__(self, means: ArrayLike = (), inverse_deviations: ArrayLike = ()) -> None:
        self.means = frozen("means", means, 1)
        self.inverse_deviations = frozen("inverse_deviations", inverse_deviations, 1)
        width = len(self.means)
        require_equal({"means": width, "inverse deviations": len(self.inverse_deviations)})
        super().__init__(NormalizerState(n_inputs=width, n_outputs=width, **self.to_record()))

    @classmethod
    def fit(cls, X: ArrayLike) -> Self:
        """Gives the rows of `X` mean 0 and sample variance 1. A constant input is always 0."""
        X = checks.floats("X", X, SampleError)
        if X.ndim != 2 or not X.size:
            raise SampleError(f"X has shape {X.shape}, but must have one or more rows of samples")
        checks.require_finite("X", X, SampleError)
        # Less the first row, a constant input has no rounding error to pass for a deviation.
        deviations = np.std(X - X[0], axis=0, ddof=min(1, len(X) - 1))
        inverse = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-100)
        return cls(X.mean(0), inverse)


class NormalizedFunction(Wrapper):
    """function(normalizer(x)), for any function object or model. Its labels are the function's."""

    _parts = ("normalizer", "function")

    def __init__(
        self, normalizer: VectorNormalizer | None = None, function: Model | None = None
    ) -> None:
        self.normalizer = VectorNormalizer() if normalizer is None else normalizer
        if not isinstance(self.normalizer, VectorNormalizer):
            raise SettingError(
                f"normalizer is {normalizer!r}, but must be a VectorNormalizer, "
                "such as VectorNormalizer.fit(X)"
            )
        function = DecisionFunction() if function is None else function
        width = self.normalizer.n_inputs
        if width and isinstance(function, Function) and not function.n_inputs:
            function = function._for_width(width)
        fields = self._wrap(function)
        require_equal({"inputs of the normalizer": width, "of the function": function.n_inputs})
        self.output_names = function.output_names
        self._classes = getattr(function, "_classes", None)
        self._gives_array = getattr(function, "_gives_array", True)
        self._choices = getattr(function, "_choices", None)
        super().__init__(NormalizedState(**fields, normalizer=self.normalizer.state))
