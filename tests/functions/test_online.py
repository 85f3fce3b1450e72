"""The online trainers, against their batch solutions and on streams that are hard on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import streamllm as sl
from streamllm.compiled.runtime.blocks import from_blocks
from tests import loops
from tests.functions.twin import RBF, gram, has_denormals, uniform

PROBES = uniform(200, 3, seed=5)


def smooth(X):
    return np.sin(2 * X.sum(1) / np.sqrt(X.shape[1]))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_rls_that_keeps_every_sample_is_kernel_ridge_regression():
    X, model = uniform(43, 3), sl.KernelRLS(3, RBF, tolerance=1e-6, ridge=0.01)
    model.train(X, smooth(X))
    alpha = np.linalg.solve(gram(RBF, X, X) + 0.01 * np.eye(43), smooth(X))
    f = model.decision_function()
    assert (f.basis_vectors == X).all()
    assert_allclose(f(PROBES), gram(RBF, PROBES, X) @ alpha, atol=1e-5)


def test_a_centroid_that_keeps_every_sample_is_their_mean():
    X, model = uniform(43, 3), sl.KernelCentroid(3, RBF, tolerance=1e-6)
    model.train(X)
    assert_allclose(model(PROBES), sl.DistanceFunction(np.full(43, 1 / 43), RBF, X)(PROBES), 1e-6)


@pytest.mark.parametrize("budget", [1, 7, 8, 40])
def test_on_a_budget_the_function_objects_are_what_was_learned(budget):
    X = uniform(3000, 3)
    rls, centroid = sl.KernelRLS(3, RBF, budget), sl.KernelCentroid(3, RBF, budget)
    rls.train(X, smooth(X))
    centroid.train(X)
    f, d = rls.decision_function(), centroid.distance_function()
    assert rls.n_units == centroid.n_units == len(f.alpha) == len(d.alpha) == budget
    assert_allclose(f(PROBES), rls(PROBES), atol=1e-12)
    assert_allclose(sl.DistanceFunction(d.alpha, RBF, d.basis_vectors)(PROBES), centroid(PROBES))
    assert_allclose(d(PROBES), centroid(PROBES))
    if budget == 40:
        assert rms(f(PROBES) - smooth(PROBES)) < 0.02
        assert d(sl.DistanceFunction(np.full(3000, 1 / 3000), RBF, X)) < 0.01


def test_before_any_sample_they_are_the_zero_point():
    rls, centroid = sl.KernelRLS(3, RBF), sl.KernelCentroid(3, RBF)
    assert rls(PROBES[0]) == rls.decision_function()(PROBES[0]) == 0
    assert centroid(PROBES[0]) == centroid.distance_function()(PROBES[0]) == 1


def test_the_centroid_needs_no_labels_by_any_interface():
    X, models = uniform(50, 3), [sl.KernelCentroid(3, RBF, 9) for _ in range(4)]
    assert ([models[0].step(x) for x in X] == models[1].replay(X)).all()
    models[2].train(X.tolist())
    assert loops.train_rows(models[3].state, X, X[:, :0].copy()) == sl.Status.OK
    assert len(set(map(sl.dumps, models))) == 1


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_a_slow_sweep_which_makes_the_kernel_matrix_singular_is_learned(tolerance):
    X = np.linspace(0, 10, 100_000)[:, None]
    y = smooth(X) + np.random.default_rng(0).normal(0, 0.03, len(X))
    rls, centroid = (kind(1, RBF, 60, tolerance) for kind in (sl.KernelRLS, sl.KernelCentroid))
    assert abs(rls.replay(X, y)[:, 0] - smooth(X))[1000:].max() < 0.1
    assert abs(rls(X) - smooth(X)).max() < 0.02
    centroid.train(X)
    assert centroid.distance_function()(sl.DistanceFunction([1e-3] * 1000, RBF, X[50::100])) < 0.01
    assert rls.n_skipped == centroid.n_skipped == 0


def test_a_long_standstill_leaves_the_rest_intact():
    X, model = uniform(2000, 3), sl.KernelRLS(3, RBF, 40)
    model.train(X, smooth(X))
    before = rms(model(PROBES) - smooth(PROBES))
    still = X[0] + 1e-9 * uniform(1_000_000, 3)
    model.train(still, smooth(still))
    assert rms(model(PROBES) - smooth(PROBES)) < 1.5 * before
    assert rms(model.replay(X, smooth(X))[:, 0] - smooth(X)) < 1.5 * before


def test_with_forgetting_they_follow_a_stream_that_moves_away():
    X = uniform(30_000, 2) / 2 + np.linspace(0, 60, 30_000)[:, None]
    rls, centroid = (
        kind(2, RBF, 30, forgetting=2e-3) for kind in (sl.KernelRLS, sl.KernelCentroid)
    )
    assert rms((rls.replay(X, smooth(X))[:, 0] - smooth(X))[-5000:]) < 0.05
    centroid.train(X)
    assert centroid(X[-200:]).max() < centroid(X[:200]).min()
    still = np.tile(X[0], (40_000, 1))
    rls.forgetting = centroid.forgetting = 0.05
    for part in np.split(still, 40):
        rls.train(part, np.zeros(len(part)))
        centroid.train(part)
        assert not has_denormals(rls.state)
        assert not has_denormals(centroid.state)
    assert centroid(X[0]) < 1e-3


@pytest.mark.parametrize("budget", [1, 7, 8, 15, 16, 30])
def test_the_factor_is_the_kernel_matrix_s_after_many_replacements(budget):
    X = np.random.default_rng(0).normal(0, 0.05, (20_000, 2)).cumsum(0)
    model = sl.KernelRLS(2, RBF, budget)
    model.train(X, smooth(X))
    state, slots = model.state, model.state.factor.order[:budget]
    basis = from_blocks(state.basis, budget + 1)[slots]
    assert (basis[-1] == X[1000:]).all(1).any()
    L = from_blocks(state.factor.lower, budget)[:, :budget] + np.eye(budget)
    K = gram(RBF, basis, basis) + 1e-8 * np.eye(budget)
    assert_allclose(L / state.factor.inverse_diagonal.ravel()[:budget] @ L.T, K, atol=1e-12)
    assert_allclose(state.precision.ravel()[slots], np.diag(np.linalg.inv(K)), rtol=1e-2)


def test_by_default_rls_follows_inputs_that_move_away():
    X = uniform(20_000, 2) / 2 + np.linspace(0, 40, 20_000)[:, None]
    assert rms((sl.KernelRLS(2, RBF, 30).replay(X, smooth(X))[:, 0] - smooth(X))[5000:]) < 0.01


def test_by_default_a_full_rls_follows_a_function_that_changes():
    X = uniform(20_000, 3)
    y = np.sin(X.sum(1) + np.linspace(0, 10, 20_000))
    assert rms((sl.KernelRLS(3, RBF, 40).replay(X, y)[:, 0] - y)[5000:]) < 0.06


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_a_standstill_on_new_ground_costs_a_full_rls_little(label):
    X, model = uniform(2000, 3), sl.KernelRLS(3, RBF, 40)
    model.train(X, smooth(X))
    before = rms(model(PROBES) - smooth(PROBES))
    model.train(50 + 1e-9 * uniform(100_000, 3), np.full(100_000, label))
    assert model([50, 50, 50]) == pytest.approx(label, abs=1e-3)
    assert rms(model(PROBES) - smooth(PROBES)) < 1.5 * before


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize(
    "damage",
    [
        {"size": 9},
        {"size": -1},
        {"order": np.arange(1, 10)},
        {"inverse_diagonal": np.zeros((2, 8))},
    ],
)
def test_a_record_with_a_bad_factor_is_refused(rows, damage):
    model = sl.KernelCentroid(3, RBF, 8)
    model.train(uniform(rows, 3))
    record = model.to_record()
    with pytest.raises(ValueError, match=next(iter(damage))):
        sl.KernelCentroid.from_record(record | {"factor": record["factor"] | damage})


def test_a_full_centroid_takes_in_a_new_region_and_sheds_outliers():
    rng, model = np.random.default_rng(0), sl.KernelCentroid(2, RBF, 20)
    old, new = uniform(5000, 2), uniform(5000, 2, seed=1) + 10
    old[::100] = rng.normal(0, 100, (50, 2))
    model.train(np.r_[old, new])
    assert model([10, 10]) == pytest.approx(model([0, 0]), abs=0.05)
    assert model([10, 10]) < 0.9 * model([5, 5])


@pytest.mark.parametrize("kind", [sl.KernelRLS, sl.KernelCentroid])
def test_an_evicted_vector_cannot_make_the_kernel_undefined(kind):
    X, model = uniform(3000, 2) * 3, kind(2, sl.kernels.Polynomial(1, 1, 2.5), 3, forgetting=0.1)
    for rows in np.split(X, 30):
        model.train(rows, smooth(rows)[:, None][:, : model.n_labels])
        f = model.decision_function() if model.n_labels else model.distance_function()
        assert_allclose(model(X[:100]), sl.loads(sl.dumps(f))(X[:100]), 1e-9)


def test_a_fixed_setting_can_be_read_but_not_changed():
    model = sl.KernelRLS(3, RBF, 9, tolerance=0.1, ridge=0.2)
    assert (model.max_basis, model.tolerance, model.ridge) == (9, 0.1, 0.2)
    for name in ("max_basis", "tolerance", "ridge"):
        with pytest.raises(AttributeError, match=name):
            setattr(model, name, 0.5)


def test_a_sample_too_large_for_the_kernel_is_skipped():
    X, model = uniform(100, 3), sl.KernelRLS(3, sl.kernels.Linear(), ridge=1e-9)
    X[0], X[1], X[50] = 0, 1e100, -1e100
    model.train(X, X @ [0.1, 0.2, -0.3])
    assert (model.n_units, model.n_skipped) == (3, 2)
    assert_allclose(model(np.eye(3)), [0.1, 0.2, -0.3], atol=1e-5)


@pytest.mark.parametrize(
    "setting",
    [{"max_basis": 0}, {"max_basis": 10**6}, {"tolerance": 0}, {"forgetting": 2}, {"ridge": -1}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(sl.SettingError, match=next(iter(setting))):
        sl.KernelRLS(3, RBF, **setting)
