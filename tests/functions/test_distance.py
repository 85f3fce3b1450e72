import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm import DistanceFunction
from tests.functions.twin import RBF, gram, uniform

LINEAR, X = sl.kernels.Linear(), uniform(20, 3, seed=9)


def point(n_basis, kernel=RBF):
    return DistanceFunction(uniform(n_basis, seed=1), kernel, uniform(n_basis, 3, seed=n_basis))


def norm(p):
    return p.alpha @ gram(p.kernel, p.basis_vectors, p.basis_vectors) @ p.alpha


def test_it_is_the_distance_in_feature_space():
    p = point(300)
    assert p.squared_norm == pytest.approx(norm(p), rel=1e-12)
    assert_allclose(p(X), np.sqrt(norm(p) + 1 - 2 * gram(RBF, X, p.basis_vectors) @ p.alpha))


def test_with_the_linear_kernel_both_distances_are_euclidean():
    p, q = point(5, LINEAR), point(9, LINEAR)
    here, there = p.alpha @ p.basis_vectors, q.alpha @ q.basis_vectors
    assert_allclose(p(X), np.linalg.norm(X - here, axis=1))
    assert p(q) == pytest.approx(q(p)) == np.linalg.norm(here - there)
    assert p(p) == 0


def test_every_constructor():
    for zero in (DistanceFunction(), DistanceFunction(kernel=RBF)):
        assert (zero.squared_norm, len(zero.alpha), len(zero.basis_vectors)) == (0, 0, 0)
        assert zero(X[0]) == 1
    assert (DistanceFunction().kernel, zero.kernel) == (sl.kernels.RadialBasis(), RBF)
    single = DistanceFunction.from_sample(RBF, X[0])
    assert (single.kernel, single.alpha.tolist(), single(X[0])) == (RBF, [1], 0)
    assert_array_equal(single.basis_vectors, X[:1])
    p = point(9)
    unbiased = DistanceFunction.from_decision_function(
        sl.DecisionFunction(p.alpha, 5.0, RBF, p.basis_vectors)
    )
    assert sl.dumps(unbiased) == sl.dumps(p)
    given = p.squared_norm + 1e-9
    assert DistanceFunction(p.alpha, RBF, p.basis_vectors, given).squared_norm == given


def test_a_square_that_rounds_below_zero_gives_zero():
    p = DistanceFunction([1.0], RBF, X[:1], squared_norm=1 - 1e-12)
    assert p(X[0]) == p(p) == 0


@pytest.mark.parametrize(("combine", "sign"), [(operator.add, 1), (operator.sub, -1)])
def test_points_add_and_subtract(combine, sign):
    p, q = point(5), point(9)
    result = combine(p, q)
    assert result.kernel == RBF
    assert_array_equal(result.alpha, np.r_[p.alpha, sign * q.alpha])
    assert_array_equal(result.basis_vectors, np.r_[p.basis_vectors, q.basis_vectors])
    assert result.squared_norm == pytest.approx(norm(result))


def test_points_scale():
    p = point(5)
    for result in (p * -4, -4 * p, np.float64(-4) * p, p / -0.25):
        assert result.kernel == RBF
        assert_array_equal(result.alpha, -4 * p.alpha)
        assert_array_equal(result.basis_vectors, p.basis_vectors)
        assert result.squared_norm == pytest.approx(norm(result))


def test_a_mean_can_be_summed_from_the_empty_point():
    zero = DistanceFunction(kernel=RBF)
    mean = sum((DistanceFunction.from_sample(RBF, x) for x in X), zero + zero) / len(X)
    assert mean.squared_norm == pytest.approx(gram(RBF, X, X).mean())
    assert zero(mean) == pytest.approx(np.sqrt(mean.squared_norm))


def test_a_broken_requirement_is_explained():
    p = point(5)
    for use in (operator.add, operator.sub, operator.call):
        with pytest.raises(sl.SettingError, match=r"gamma=0.8.*gamma=2.0.*must be equal"):
            use(p, point(5, sl.kernels.RadialBasis(2)))
        with pytest.raises(sl.SettingError, match="3 inputs on the left and 1 on the right"):
            use(p, DistanceFunction.from_sample(RBF, [1.0]))
    with pytest.raises(sl.SettingError, match="squared_norm is 7"):
        DistanceFunction(p.alpha, RBF, p.basis_vectors, 7.0)
    with pytest.raises(sl.SettingError, match="1 values of alpha and 5 basis vectors"):
        DistanceFunction([1.0], RBF, p.basis_vectors)
    with pytest.raises(sl.SettingError, match="factor is nan"):
        p * np.nan
    with pytest.raises(ZeroDivisionError):
        p / 0
    with pytest.raises(TypeError):
        p * p
