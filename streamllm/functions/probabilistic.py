"""Scores turned into probabilities."""

import math
import operator
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.functions.objects import ProbabilisticState, libsvm_boundary
from streamllm.errors import SampleError, SettingError
from streamllm.functions.base import Function
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.labels import Labels
from streamllm.functions.platt import fit_platt
from streamllm.functions.wrapper import Wrapper
from streamllm.model import Model


class ProbabilisticFunction(Wrapper):
    """P(x) = 1 / (1 + exp(alpha function(x) + beta)), the probability of the positive class.

    function: any function object or model with one output.
    labels: (negative, positive); by default the function's, else (-1, 1). It predicts the likelier.
    like_libsvm: as scikit-learn's SVC does, report a P that is up to 0.005 off this formula, and
        predict by the sign of function(x).
    """

    _parts = ("alpha", "beta", "function", "labels", "like_libsvm")

    def __init__(
        self,
        alpha: float = 0.0,
        beta: float = 0.0,
        function: Model | None = None,
        labels: Iterable[Any] | None = None,
        like_libsvm: bool = False,
    ) -> None:
        self.alpha, self.beta = checks.number("alpha", alpha), checks.number("beta", beta)
        fields = self._wrap(DecisionFunction() if function is None else function)
        self._require_score(self._inner)
        if labels is None:
            labels = getattr(function, "labels", None) or (-1, 1)
        self.like_libsvm = bool(like_libsvm)
        boundary = libsvm_boundary(self.beta) if like_libsvm else 0.5
        falls = like_libsvm and math.copysign(1, self.alpha) > 0
        self._classes = Labels(labels, boundary, operator.lt if falls else operator.gt)
        fields |= {"alpha": self.alpha, "beta": self.beta, "like_libsvm": self.like_libsvm}
        super().__init__(ProbabilisticState(**fields, boundary=boundary))

    @classmethod
    def fit(cls, function: Model, X: ArrayLike, y: Iterable[Any]) -> Self:
        """Platt's fit, best on rows that `function` was not trained on.

        `y` holds the function's labels if it has any; else two values, the greater one positive.
        """
        cls._require_score(function)
        given = Labels(y.ravel() if isinstance(y, np.ndarray) else y).values
        labels = getattr(function, "labels", None) or sorted(set(given))
        if len(labels) != 2:
            raise SampleError(f"y has {len(labels)} different values, but must have two")
        for label in set(given).difference(labels):
            raise SampleError(f"y holds {label!r}, but the function's labels are {labels}")
        scores = function.apply(X).reshape(-1)
        alpha, beta = fit_platt(scores, np.array([label == labels[1] for label in given]))
        return cls(alpha, beta, function, labels)

    @classmethod
    def _require_score(cls, function: object) -> None:
        if not isinstance(function, Model) or function.n_outputs != 1:
            raise SettingError(f"function is {function!r}, but must be a model with one output")

    def _for_width(self, n_inputs: int) -> Function:
        return self.from_record(self.to_record() | {"function": self.function._for_width(n_inputs)})


class ProbabilisticDecisionFunction(ProbabilisticFunction):
    """A `ProbabilisticFunction` whose function is a `DecisionFunction`."""

    @classmethod
    def from_probabilistic_function(cls, function: ProbabilisticFunction) -> Self:
        if not isinstance(function, ProbabilisticFunction):
            raise SettingError(f"function is {function!r}, but must be a ProbabilisticFunction")
        return cls.from_record(function.to_record())

    @classmethod
    def _require_score(cls, function: object) -> None:
        if not isinstance(function, DecisionFunction):
            raise SettingError(
                f"function is {function!r}, but must be a DecisionFunction: "
                "ProbabilisticFunction takes any other"
            )
