"""`AdaptiveLLM` as a scikit-learn estimator. Needs the extra `sklearn`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from streamllm.maps.adaptive import AdaptiveLLM


class SklearnRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Learns rows once each, in order. The options are AdaptiveLLM's, and `model_` is the model."""

    def __init__(
        self,
        max_units: int = 256,
        limits: Any = None,
        adaptivity: float = 0.5,
        dt: float | None = None,
        disturbance_time: float = 0.02,
        learn_within: float | None = None,
    ) -> None:
        self.max_units, self.limits, self.adaptivity = max_units, limits, adaptivity
        self.dt, self.disturbance_time, self.learn_within = dt, disturbance_time, learn_within

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn with a new model."""
        return self._learn(X, y, reset=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Go on learning. Rows given in several calls teach the same as in one."""
        return self._learn(X, y, reset=not hasattr(self, "model_"))

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictions, shaped as `y` was, and if asked their standard deviations."""
        check_is_fitted(self, "model_")
        X = validate_data(self, X, reset=False)
        mean = self.model_.apply(X).reshape(-1, *self.label_shape_)
        return (mean, self.model_.std(X).reshape(mean.shape)) if return_std else mean

    def _learn(self, X: Any, y: Any, reset: bool) -> Self:
        X, y = validate_data(self, X, y, reset=reset, multi_output=True, y_numeric=True)
        labels = np.asarray(y, float).reshape(len(y), -1)
        if reset:
            self.model_ = AdaptiveLLM(X.shape[1], labels.shape[1], **self.get_params())
            self.label_shape_ = y.shape[1:]
        self.model_.train(X, labels)
        return self
