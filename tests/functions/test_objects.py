"""What each function object guarantees, and what it requires."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from tests.functions.twin import RBF, gram, uniform
from tests.models import FUNCTIONS, decision, llm, normalized

ALPHA, BASIS, X = uniform(19), uniform(19, 3, seed=1), uniform(30, 3, seed=2)
F = sl.DecisionFunction(ALPHA, 0.25, RBF, BASIS)
NORMALIZER = sl.VectorNormalizer([1.0, 0.0, -1.0], [2.0, 0.0, 0.5])


def test_a_decision_function_is_its_sum():
    assert_allclose(F(X), gram(RBF, X, BASIS) @ ALPHA - 0.25, atol=1e-14)
    assert type(F(X[0])) is float
    assert F(X[0]) == F(X[0].tolist()) == F(X)[0]
    assert (F.b, F.kernel, F.labels, F.describe(F.apply(X[0]))) == (0.25, RBF, None, {})
    assert_array_equal(F.alpha, ALPHA)
    assert_array_equal(F.basis_vectors, BASIS)


@pytest.mark.parametrize("kernel", [sl.kernels.RadialBasis(0.05), sl.kernels.Linear()])
@pytest.mark.parametrize(
    "shape", [(128, 32), (129, 35), (2000, 64), (1061, 67), (20_000, 5), (30, 5000)]
)
def test_a_large_basis_gives_its_sum_with_the_same_bits_at_every_call(kernel, shape):
    alpha, basis = uniform(shape[0]), uniform(*shape, seed=1) / (1 + shape[1] // 200)
    f, rows = sl.DecisionFunction(alpha, 0.0, kernel, basis), basis[[0, 9, -1]] / 2
    k = gram(kernel, rows, basis)
    assert (abs(f(rows) - k @ alpha) < 1e-14 * abs(k) @ abs(alpha)).all()
    for x in rows:
        assert len({f(x) for _ in range(4)}) == 1
    with ThreadPoolExecutor(3) as pool:
        for values in pool.map(f, [np.tile(rows, (20, 1))] * 3):
            assert_array_equal(values, np.tile(f(rows), 20))


def test_with_labels_it_classifies_by_sign():
    f = sl.DecisionFunction(ALPHA, np.median(F(X)) + F.b, RBF, BASIS, np.array(["no", "yes"]))
    labels, scores = f.predict(X)
    assert_array_equal(scores, f(X))
    assert_array_equal(labels, np.where(scores > 0, "yes", "no"))
    assert f.predict(X[0]) == (labels[0], scores[0])
    assert f.describe(np.array([0.0])) == {"label": "no", "score": 0.0}


@pytest.mark.parametrize("kind", [sl.ProbabilisticFunction, sl.ProbabilisticDecisionFunction])
def test_a_probability_is_the_sigmoid(kind):
    p = kind(-3.0, 0.5, F)
    assert (p.alpha, p.beta, p.function) == (-3.0, 0.5, F)
    assert_allclose(p(X), 1 / (1 + np.exp(-3 * F(X) + 0.5)), rtol=1e-14)
    assert_array_equal(p.predict(X)[0], np.where(p(X) > 0.5, 1, -1))
    assert kind(-3.0, 0.5, decision()).labels == ("free", "contact")
    converted = sl.ProbabilisticDecisionFunction.from_probabilistic_function(p)
    assert type(converted) is sl.ProbabilisticDecisionFunction
    assert_array_equal(converted(X), p(X))


@given(st.floats(-1e100, 1e100), st.floats(-1e100, 1e100) | st.floats(-800, 800), st.booleans())
def test_a_probability_never_overflows(alpha, beta, like_libsvm):
    p = sl.ProbabilisticFunction(alpha, beta, F, like_libsvm=like_libsvm)(X)
    assert ((p == 0) | ((np.finfo(float).tiny <= p) & (p <= 1))).all()


def test_a_normalizer_standardises_and_ignores_a_constant_input():
    data = np.c_[1.8e9 + X[:, 0], np.full(30, 9.81), 1e-12 * X[:, 2]]
    normalizer = sl.VectorNormalizer.fit(data)
    assert_allclose(normalizer(data).mean(0), 0, atol=1e-5)
    assert_allclose(normalizer(data).std(0, ddof=1), [1, 0, 1])
    assert normalizer([0, 5, 1e100]).tolist()[1:] == [0, 1e100]
    assert not sl.VectorNormalizer.fit(data[:1]).inverse_deviations.any()


@pytest.mark.parametrize("name", ["decision", "probabilistic_decision", "projection", "multiclass"])
def test_a_normalized_function_forwards_everything(name):
    inner = FUNCTIONS[name]()
    outer, scaled = sl.NormalizedFunction(NORMALIZER, inner), (X - [1, 0, -1]) * [2, 0, 0.5]
    assert_array_equal(outer(X), inner(scaled))
    assert_array_equal(outer(X[0]), inner(scaled[0]))
    assert (outer.labels, outer.number_of_classes) == (inner.labels, inner.number_of_classes)
    assert outer.describe(outer.apply(X[0])) == inner.describe(inner.apply(scaled[0]))


def test_a_wrapped_map_is_kept_as_it_was():
    model = llm()
    model.bind_names(["q", "qd", "qdd"], ["a", "b"])
    wrapped, expected = sl.NormalizedFunction(NORMALIZER, model), model.apply(NORMALIZER(X))
    for learner in (model, wrapped.function):
        learner.train(X, X[:, :2])
    assert_array_equal(wrapped(X), expected)
    assert (wrapped.input_names, wrapped.output_names) == (("q", "qd", "qdd"), ("a", "b"))


@pytest.mark.parametrize("n_outputs", [1, 8, 13])
def test_a_projection_is_its_product(n_outputs):
    weights = uniform(n_outputs, 19)
    f = sl.ProjectionFunction(weights, RBF, BASIS)
    assert f.out_vector_size == len(f(X[0])) == n_outputs
    assert_allclose(f(X), gram(RBF, X, BASIS) @ weights.T, atol=1e-14)


def test_a_projection_from_a_basis_keeps_inner_products():
    f = sl.ProjectionFunction.from_basis(RBF, np.r_[BASIS, BASIS[:4]])
    assert f.out_vector_size == len(BASIS)
    assert_allclose(f(X) @ f(BASIS).T, gram(RBF, X, BASIS), atol=1e-11)
    assert sl.ProjectionFunction.from_basis(sl.kernels.Linear(), BASIS).out_vector_size == 3


def test_empty_objects_are_as_dlibs_defaults():
    f, p, n = sl.DecisionFunction(), sl.ProbabilisticDecisionFunction(), sl.NormalizedFunction()
    assert (f.b, len(f.alpha), len(f.basis_vectors), f([1, 2]), f([1])) == (0, 0, 0, 0, 0)
    assert (p.alpha, p.beta, len(p.function.alpha), p([1, 2])) == (0, 0, 0, 0.5)
    assert sl.NormalizedFunction(NORMALIZER, p)(X[0]) == 0.5
    assert sl.DecisionFunction([], 2.0, RBF, np.empty((0, 3)))(X[0]) == -2
    for empty in (n, n.normalizer, sl.ProjectionFunction(), sl.MulticlassLinearDecisionFunction()):
        assert sl.loads(sl.dumps(empty)).n_inputs == 0
        with pytest.raises(sl.NotInitializedError, match="is empty"):
            empty([1.0])


@pytest.mark.parametrize("new", FUNCTIONS.values(), ids=FUNCTIONS)
def test_nothing_can_be_changed(new):
    function = new()
    for name, part in function.to_record().items():
        with pytest.raises(AttributeError, match="immutable"):
            setattr(function, name, part)
        with pytest.raises(AttributeError, match="immutable"):
            delattr(function, name)
        if isinstance(part, np.ndarray):
            with pytest.raises(ValueError, match="WRITEABLE"):
                part.flags.writeable = True
    with pytest.raises(ValueError, match="read-only"):
        function.state.restore(new().state.export())


def test_the_callers_arrays_are_copied():
    alpha, basis = ALPHA.copy(), BASIS.copy()
    f = sl.DecisionFunction(alpha, 0.25, RBF, basis)
    alpha[:], basis[:] = 0, 0
    assert sl.dumps(f) == sl.dumps(F)


def nested(depth):
    return normalized(nested(depth - 1)) if depth else F


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.DecisionFunction(ALPHA[1:], 0, RBF, BASIS), "18 values of alpha and 19 basis"),
        (lambda: sl.DecisionFunction(ALPHA, np.inf, RBF, BASIS), "b is inf"),
        (lambda: sl.DecisionFunction([1, np.nan], 0, RBF, BASIS[:2]), r"alpha\[1\] is nan"),
        (lambda: sl.DecisionFunction([1, 1], 0, RBF, [[1], [1, 2]]), "different lengths"),
        (lambda: sl.DecisionFunction([1, 1], 0, RBF, [1, 2]), r"must have shape \(n, m\)"),
        (lambda: sl.DecisionFunction([1], 0, RBF, [[]]), "from 1 to 65536"),
        (lambda: sl.DecisionFunction(np.ones(65537), 0, RBF, BASIS), "from 1 to 65536"),
        (lambda: sl.DecisionFunction(ALPHA, 0, RBF, BASIS, "abc"), "must be two"),
        (lambda: F.predict(X), "no labels"),
        (lambda: sl.ProbabilisticFunction(1, 0, llm()), "one output"),
        (lambda: sl.ProbabilisticFunction(1, 0, np.sin), "function object or model"),
        (lambda: sl.ProbabilisticDecisionFunction(1, 0, normalized(F)), "a DecisionFunction"),
        (lambda: sl.VectorNormalizer([0, 0], [1]), "2 means and 1 inverse"),
        (lambda: sl.VectorNormalizer.fit(X[:0]), "one or more rows"),
        (lambda: sl.NormalizedFunction(F, F), "must be a VectorNormalizer"),
        (lambda: sl.NormalizedFunction(sl.VectorNormalizer([0], [1]), F), "1 inputs of the norm"),
        (lambda: sl.NormalizedFunction(NORMALIZER, sl.LLM(3, 1)), "no units yet"),
        (lambda: sl.ProjectionFunction(uniform(2, 18), RBF, BASIS), "18 columns of weights and 19"),
        (lambda: sl.ProjectionFunction(uniform(0, 19), RBF, BASIS), "no rows"),
        (lambda: sl.ProjectionFunction.from_basis(sl.kernels.Linear(), [[0.0]]), "span nothing"),
        (lambda: nested(9), "nest 8 deep"),
    ],
)
def test_a_broken_requirement_is_explained(make, message):
    with pytest.raises(sl.StreamllmError, match=message):
        make()
