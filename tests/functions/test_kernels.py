import copy
import dataclasses
import pickle

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm import kernels
from tests import loops
from tests.functions.twin import RBF, gram, uniform

KERNELS = [
    kernels.Linear(),
    RBF,
    *(kernels.Polynomial(0.01, 1.0, degree) for degree in (0, 1, 2, 7, 2.5)),
    kernels.Sigmoid(0.7, -0.2),
    kernels.HistogramIntersection(),
    kernels.Offset(RBF, 0.25),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@settings(max_examples=15)
@given(n_inputs=st.sampled_from([1, 2, 7, 21, 40]), n_basis=st.integers(1, 35))
def test_each_kernel_is_its_formula(kernel, n_inputs, n_basis):
    A, B = uniform(5, n_inputs), uniform(n_basis, n_inputs, seed=1)
    assert_allclose(kernel(A, B), gram(kernel, A, B), rtol=1e-13, atol=1e-13)
    assert kernel(A[0], B[0]) == kernel(B[0], A[0]) == kernel(A, B)[0, 0]


def test_tiny_values_keep_their_relative_accuracy():
    z = np.r_[np.logspace(-30, 3, 500), -np.logspace(-3, 0, 500)][:, None]
    assert_allclose(kernels.Sigmoid(1, 0)(z, [1.0]), np.tanh(z[:, 0]), rtol=1e-13)
    far = np.linspace(0, 22, 500)[:, None]
    assert_allclose(kernels.RadialBasis(1)(far, [0.0]), np.exp(-(far[:, 0] ** 2)), rtol=1e-12)


def test_far_away_the_radial_basis_is_zero_and_never_denormal():
    values = kernels.RadialBasis(1)(np.r_[np.linspace(20, 30, 2000), 1e100][:, None], [0.0])
    assert values[-1] == 0
    assert values[values != 0].min() > 1e-220


def test_a_polynomial_saturates_but_stays_undefined_where_it_is():
    assert kernels.Polynomial(1, 0, 9)([[1e100], [-1e100]], [1.0]).tolist() == [1e200, -1e200]
    assert np.isnan(kernels.Polynomial(1, 0, 0.5)([-1.0], [1.0]))


def test_kernels_are_values():
    assert len({*KERNELS, *map(copy.deepcopy, KERNELS)}) == len(KERNELS)
    assert kernels.RadialBasis(np.float32(2)) == kernels.RadialBasis(2) != kernels.RadialBasis(3)
    assert kernels.Linear() != kernels.HistogramIntersection()
    with pytest.raises(dataclasses.FrozenInstanceError):
        RBF.gamma = 1.0


def test_a_nested_kernel_survives_a_snapshot():
    function = sl.DecisionFunction([1.0], 0.0, KERNELS[-1], [[1.0]])
    assert sl.loads(sl.dumps(function)).kernel == KERNELS[-1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kernels.RadialBasis(-1), "gamma is -1"),
        (lambda: kernels.Sigmoid(1, np.nan), "coef is nan"),
        (lambda: kernels.Polynomial(1, 0, "2"), "degree is '2'"),
        (lambda: kernels.Offset("rbf"), "must be an instance"),
        (lambda: kernels.Offset(kernels.Linear), "must be an instance"),
        (lambda: kernels.Offset(kernels.Kernel()), "cannot be compiled"),
        (lambda: kernels.Custom(lambda a, b: 1.0), "@numba.njit"),
        (lambda: kernels.Custom(numba.njit(lambda a: 1.0)), "two 1-D"),
        (lambda: kernels.Custom(numba.njit(lambda a, b: a * b)), "returns a number"),
    ],
)
def test_a_bad_kernel_is_explained(make, message):
    with pytest.raises(sl.SettingError, match=message):
        make()


@numba.njit
def cosine(a, b):
    """Raises for a zero vector, and allocates."""
    return np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b))


def cosines(A, B):
    return A @ B.T / np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))


def test_a_users_kernel_runs_in_python_and_in_a_loop():
    alpha, basis, X = uniform(11), uniform(11, 3, seed=1), uniform(20, 3, seed=2)
    function, out = sl.DecisionFunction(alpha, 0.5, cosine, basis), np.empty((20, 1))
    assert function.kernel == kernels.Custom(cosine)
    assert_allclose(function(X), cosines(X, basis) @ alpha - 0.5, atol=1e-14)
    assert loops.apply_rows(function.state, X, out) == sl.Status.OK
    assert_array_equal(out[:, 0], function(X))
    assert_array_equal(pickle.loads(pickle.dumps(function))(X), function(X))
    assert np.isnan(function([0, 0, 0]))
    with pytest.raises(sl.SnapshotError, match="cosine is your own code"):
        sl.dumps(function)


def test_a_users_kernel_trains_and_samples_where_it_fails_are_skipped():
    centroid, X = sl.KernelCentroid(3, cosine), uniform(30, 3)
    centroid.train(np.r_[np.zeros((1, 3)), X[:10], np.zeros((1, 3)), X[10:]])
    assert (centroid.n_units, centroid.n_skipped) == (3, 2)
    K = cosines(X, X)
    assert_allclose(centroid(X), np.sqrt(1 + K.mean() - 2 * K.mean(1)), atol=1e-4)
