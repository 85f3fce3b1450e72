import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm.interop import from_sklearn, write_dlib
from tests.functions.twin import uniform

pytest.importorskip("sklearn")
from scipy.sparse import csr_matrix
from sklearn import linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

X, PROBES = uniform(200, 3) + 0.5, 2 * uniform(300, 3, seed=1)
VALUE = np.sin(2 * X[:, 0]) - X[:, 1] + uniform(200, seed=2) / 2
TWO, THREE = np.where(VALUE > 0.2, "free", "contact"), np.digitize(VALUE, [-0.3, 0.5]) * 10
CLOSE = {"rtol": 1e-10, "atol": 1e-10}
every_kernel = pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
with_probability = pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")


def assert_classifies_alike(estimator):
    labels, scores = from_sklearn(estimator).predict(PROBES)
    expected = estimator.decision_function(PROBES).reshape(len(PROBES), -1).max(1)
    assert_allclose(scores, expected, **CLOSE)
    assert_array_equal(labels, estimator.predict(PROBES))


def assert_equally_likely(estimator):
    function, expected = from_sklearn(estimator), estimator.predict_proba(PROBES)
    assert_allclose(function(PROBES), expected[:, 1], **CLOSE)
    assert_array_equal(function.predict(PROBES)[0], estimator.predict(PROBES))


@every_kernel
def test_support_vector_classifiers(kernel):
    assert_classifies_alike(svm.SVC(kernel=kernel, coef0=0.3).fit(X, TWO))
    assert_classifies_alike(svm.SVC(kernel=kernel, gamma="auto").fit(csr_matrix(X), TWO))
    assert_classifies_alike(svm.NuSVC(kernel=kernel, gamma=0.2).fit(X, TWO == "free"))
    assert_classifies_alike(svm.OneClassSVM(kernel=kernel).fit(X))


@every_kernel
@pytest.mark.filterwarnings("ignore:Singular matrix")
def test_regressors(kernel):
    options = {"kernel": kernel, "coef0": 0.3, "degree": 2}
    for model in (svm.SVR(**options), svm.SVR(epsilon=9, **options), KernelRidge(**options)):
        assert_allclose(from_sklearn(model.fit(X, VALUE))(PROBES), model.predict(PROBES), **CLOSE)


def test_kernel_ridge_with_several_outputs():
    model = KernelRidge(kernel="rbf", gamma=2).fit(X, np.c_[VALUE, X])
    assert_allclose(from_sklearn(model)(PROBES), model.predict(PROBES), **CLOSE)


@with_probability
@pytest.mark.skipif("probability" not in svm.SVC().get_params(), reason="removed from SVC")
def test_an_svcs_own_probabilities(tmp_path):
    for labels in (TWO, VALUE > 0.9, X[:, 0] > 0.5):
        model = svm.SVC(probability=True, random_state=0).fit(X, labels)
        assert_equally_likely(model)
    with pytest.warns(UserWarning, match="up to 0.005"):
        write_dlib(from_sklearn(model), tmp_path / "svc.dat")


@pytest.mark.parametrize("alpha", [-2.0, -0.0, 0.0, 2.0])
@pytest.mark.parametrize("beta", [-30, -1, 0, 0.01, 1.5, 30])
def test_like_libsvm_the_label_goes_by_the_scores_sign(alpha, beta):
    score = sl.DecisionFunction([1], 0, sl.kernels.Linear(), [[1]])
    f = sl.loads(sl.dumps(sl.ProbabilisticFunction(alpha, beta, score, like_libsvm=True)))
    x = np.array([-9, -1, -1e-3, -1e-9, 0, 1e-9, 1e-3, 1, 9])
    assert_array_equal(f.predict(x[:, None])[0], np.where(x > 0, 1, -1))
    assert [f.describe(f.apply(value))["label"] for value in x] == [-1] * 5 + [1] * 4


def test_calibrated_probabilities():
    scaled = make_pipeline(StandardScaler(), svm.SVC())
    for inner in (svm.SVC(), scaled, FrozenEstimator(svm.SVC().fit(X, TWO))):
        assert_equally_likely(CalibratedClassifierCV(inner, ensemble=False).fit(X, TWO))


@pytest.mark.parametrize("labels", [TWO, THREE], ids=["two", "three"])
def test_linear_classifiers(labels):
    for model in (
        svm.LinearSVC(fit_intercept=False),
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        linear_model.Perceptron(),
        LinearDiscriminantAnalysis(),
    ):
        assert_classifies_alike(model.fit(X, labels))
    assert_classifies_alike(linear_model.SGDClassifier(random_state=0).fit(X, labels).sparsify())


@pytest.mark.parametrize("options", [{}, {"with_mean": False}, {"with_std": False}], ids=repr)
def test_behind_a_scaler(options):
    constant = np.c_[X[:, :2] * [1, 5], np.full(len(X), 0.7)]
    for last, labels in ((svm.SVC(), TWO), (svm.LinearSVC(), THREE)):
        steps = make_pipeline(StandardScaler(**options), "passthrough", last)
        assert_classifies_alike(steps.fit(constant, labels))


class Rescaled(svm.SVR):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (svm.SVC, "SVC is not fitted"),
        (lambda: svm.SVC().fit(X, THREE), "SVC with 3 classes"),
        (lambda: svm.SVC(kernel="precomputed").fit(X @ X.T, TWO), "kernel 'precomputed'"),
        (lambda: KernelRidge(kernel="laplacian").fit(X, VALUE), "kernel 'laplacian'"),
        (lambda: Rescaled().fit(X, VALUE), "Rescaled is not supported"),
        (lambda: make_pipeline(MinMaxScaler(), svm.SVC()).fit(X, TWO), "MinMaxScaler in a Pipe"),
        (lambda: make_pipeline("passthrough"), "no estimator"),
        (lambda: CalibratedClassifierCV(svm.SVC()).fit(X, TWO), "ensemble=False"),
        (lambda: linear_model.RidgeClassifier().fit(X, X > 0.5), "several labels"),
        (lambda: GridSearchCV(svm.SVC(), {"C": [1]}).fit(X, TWO), "best_estimator_"),
        (lambda: None, "NoneType is not supported"),
    ],
)
def test_what_is_not_supported_is_named(new, message):
    with pytest.raises(sl.SettingError, match=message):
        from_sklearn(new())


def test_importing_loads_no_other_library():
    code = "import sys, streamllm.interop; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"sklearn", "river", "dlib", "zmq"}.isdisjoint(loaded)
