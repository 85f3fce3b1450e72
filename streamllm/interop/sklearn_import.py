"""Fitted scikit-learn estimators as function objects."""

import warnings
from typing import Any

import numpy as np

from streamllm.errors import SettingError
from streamllm.functions import kernels
from streamllm.functions.base import Function
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.multiclass import MulticlassLinearDecisionFunction
from streamllm.functions.normalized import NormalizedFunction, VectorNormalizer
from streamllm.functions.probabilistic import ProbabilisticDecisionFunction
from streamllm.functions.projection import ProjectionFunction

LINEAR_CLASSIFIERS = (
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PassiveAggressiveClassifier",
    "Perceptron",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SGDClassifier",
)


def from_sklearn(estimator: Any) -> Any:
    """The function object that gives a fitted estimator's outputs. docs/functions.md lists them."""
    name = name_of(estimator)
    if name not in CONVERTERS and hasattr(estimator, "best_estimator_"):
        raise SettingError(f"{name} is not supported: pass its best_estimator_")
    if name not in CONVERTERS:
        raise SettingError(f"{name} is not supported, only {', '.join(sorted(CONVERTERS))}")
    return CONVERTERS[name](fitted(estimator))


def name_of(estimator: object) -> str:
    """Only scikit-learn's own classes go by their bare names: a subclass may compute anything."""
    kind = type(estimator)
    ours = kind.__module__.startswith("sklearn.")
    return kind.__name__ if ours else f"{kind.__module__}.{kind.__name__}"


def fitted(estimator: Any) -> Any:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise SettingError(f"this {name_of(estimator)} is not fitted: call its fit first") from None
    return estimator


def dense(array: Any) -> np.ndarray:
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, float)


def kernel_of(estimator: Any, gamma: float) -> kernels.Kernel:
    match estimator.kernel:
        case "linear":
            return kernels.Linear()
        case "rbf":
            return kernels.RadialBasis(gamma)
        case "poly" | "polynomial":
            return kernels.Polynomial(gamma, estimator.coef0, estimator.degree)
        case "sigmoid":
            return kernels.Sigmoid(gamma, estimator.coef0)
    raise SettingError(
        f"the kernel {estimator.kernel!r} is not supported, only linear, rbf, poly and sigmoid"
    )


def expansion(
    alpha: np.ndarray, b: float, kernel: kernels.Kernel, basis: np.ndarray, labels: Any = None
) -> DecisionFunction:
    if kernel == kernels.Linear():  # one vector then does the work of all
        alpha, basis = np.ones(1), (alpha @ basis)[None]
    return DecisionFunction(alpha, b, kernel, basis, labels)


def support_vectors(svm: Any, labels: Any = None) -> DecisionFunction:
    kernel = kernel_of(svm, svm._gamma)  # the only place where "scale" and "auto" are resolved
    basis = dense(svm.support_vectors_).reshape(-1, svm.n_features_in_)
    return expansion(dense(svm.dual_coef_)[0], -svm.intercept_[0], kernel, basis, labels)


def two_classes(classifier: Any) -> np.ndarray:
    if len(classifier.classes_) != 2:
        raise SettingError(
            f"{name_of(classifier)} with {len(classifier.classes_)} classes is not supported, "
            "only with 2: a plain linear classifier may have more"
        )
    return classifier.classes_


def support_vector_classifier(svc: Any) -> Function:
    function = support_vectors(svc, two_classes(svc))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        a, b = (getattr(svc, name, []) for name in ("probA_", "probB_"))
    if not len(a):
        return function
    # libsvm's sigmoid is the first class's, of the score with the opposite sign.
    return ProbabilisticDecisionFunction(a[0], -b[0], function, like_libsvm=True)


def calibrated(classifier: Any) -> Function:
    labels, (pair, *others) = two_classes(classifier), classifier.calibrated_classifiers_
    if others or classifier.method != "sigmoid":
        raise SettingError(
            'CalibratedClassifierCV is supported only with method="sigmoid" and ensemble=False'
        )
    inner = pair.estimator
    function = from_sklearn(inner.estimator if name_of(inner) == "FrozenEstimator" else inner)
    return with_sigmoid(function, pair.calibrators[0], labels)


def with_sigmoid(function: Function, sigmoid: Any, labels: Any) -> Function:
    """Inside any normalizers, which is the only way round that dlib's files allow."""
    if isinstance(function, NormalizedFunction):
        inner = with_sigmoid(function.function, sigmoid, labels)
        return NormalizedFunction(function.normalizer, inner)
    if not isinstance(function, DecisionFunction):
        raise SettingError("calibrating a classifier that has probability=True is not supported")
    return ProbabilisticDecisionFunction(sigmoid.a_, sigmoid.b_, function, labels)


def kernel_ridge(ridge: Any) -> Function:
    kernel = kernel_of(ridge, 1 / ridge.n_features_in_ if ridge.gamma is None else ridge.gamma)
    alpha, basis = dense(ridge.dual_coef_), dense(ridge.X_fit_)
    if alpha.ndim == 2:
        return ProjectionFunction(alpha.T, kernel, basis)
    return expansion(alpha, 0.0, kernel, basis)


def linear_classifier(classifier: Any) -> Function:
    binarizer = getattr(classifier, "_label_binarizer", None)
    if getattr(binarizer, "y_type_", "").startswith("multilabel"):
        raise SettingError(f"{name_of(classifier)} with several labels a sample is not supported")
    weights = np.atleast_2d(dense(classifier.coef_))
    b = -np.broadcast_to(classifier.intercept_, len(weights))
    if len(weights) == 1:
        return DecisionFunction([1.0], b[0], kernels.Linear(), weights, two_classes(classifier))
    return MulticlassLinearDecisionFunction(weights, b, classifier.classes_)


def pipeline(steps: Any) -> Function:
    active = [step for _, step in steps.steps if step not in (None, "passthrough")]
    if not active:
        raise SettingError("the Pipeline holds no estimator")
    *scalers, last = active
    function = from_sklearn(last)
    for scaler in reversed(scalers):
        if name_of(scaler) != "StandardScaler":
            raise SettingError(
                f"{name_of(scaler)} in a Pipeline is not supported, only StandardScaler"
            )
        width = fitted(scaler).n_features_in_
        means = scaler.mean_ if scaler.with_mean else np.zeros(width)
        deviations = dense(scaler.scale_) if scaler.with_std else np.ones(width)
        function = NormalizedFunction(VectorNormalizer(means, 1 / deviations), function)
    return function


CONVERTERS: dict[str, Any] = {
    **dict.fromkeys(LINEAR_CLASSIFIERS, linear_classifier),
    **dict.fromkeys(("SVC", "NuSVC"), support_vector_classifier),
    **dict.fromkeys(("SVR", "NuSVR"), support_vectors),
    "OneClassSVM": lambda svm: support_vectors(svm, (-1, 1)),
    "CalibratedClassifierCV": calibrated,
    "KernelRidge": kernel_ridge,
    "Pipeline": pipeline,
}
