"""Settings, units, size, and the parts against their equations in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamllm as sl
from bench.long_day import measured, path, taught
from streamllm.compiled.adaptive import fine as local
from streamllm.compiled.adaptive.arithmetic import pad
from streamllm.compiled.adaptive.gates import EXTENT
from streamllm.compiled.runtime import routine, stack_lanes
from streamllm.compiled.runtime.blocks import from_blocks
from streamllm.compiled.runtime.views import flat


def twin(model, x):
    """docs/adaptive.md's equations, for a point inside the bounds."""
    state, n = model.state, model.n_inputs
    gates, fine = state.gates, state.fine
    mean, inverse, pivot, threshold, sharpness, relevance = (
        np.ravel(lanes)[:n]
        for lanes in (
            *(state.inputs.mean, state.inputs.inverse),
            *(gates.pivot, gates.threshold, gates.sharpness, fine.relevance),
        )
    )
    z = np.clip((x - mean) * inverse, -EXTENT, EXTENT)
    u = sharpness * ((x - pivot) * inverse - threshold)
    across = z @ np.reshape(gates.tilt, (n, -1)) + np.ravel(gates.shift)
    phi = np.r_[np.exp(-(across**2) / 2), 1, z, u / np.sqrt(1 + u**2)]
    coarse = np.reshape(state.kalman.weight, (model.n_outputs, -1))[:, : len(phi)] @ phi

    offsets = (x - from_blocks(fine.center, model.n_units)) * inverse
    d = offsets**2 @ relevance * np.ravel(fine.precision)[: model.n_units]
    nearness = np.exp(-local.FALL * d)
    g = np.maximum(nearness - np.sort(nearness)[-local.N_ACTIVE - 1], 0)
    terms = np.reshape(fine.terms, (model.max_units, model.n_outputs, -1))[: model.n_units]
    values = np.einsum("ikj,ij->ik", terms[:, :, :n], offsets) + terms[:, :, n]
    return np.asarray(coarse + g @ values / (local.FADE + g.sum()))


@pytest.mark.parametrize(("n_inputs", "n_outputs"), [(1, 1), (7, 8), (8, 9), (12, 2), (21, 7)])
def test_predictions_follow_the_equations(n_inputs, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_500, n_inputs))
    model = sl.AdaptiveLLM(n_inputs, n_outputs, 50)
    model.train(X, np.sin(X @ rng.normal(size=(n_inputs, n_outputs))))
    for x in 0.9 * X[-20:]:
        np.testing.assert_allclose(model.apply(x), twin(model, x), atol=1e-10)


@routine
def project(kalman, phi, h):
    lanes, result = stack_lanes(kalman.n_blocks()), stack_lanes(kalman.n_blocks())
    pad(phi, lanes)
    kalman.project(lanes, result)
    for i in range(len(h)):
        h[i] = flat(result)[i]


def covariance(model):
    """P, from its tiles."""
    tiles, n = iter(np.asarray(model.state.kalman.covariance)), model.state.kalman.weight.shape[1]
    lower = np.block(
        [[next(tiles) if b <= a else np.zeros((8, 8)) for b in range(n)] for a in range(n)]
    )
    return np.tril(lower) + np.tril(lower, -1).T


@pytest.mark.parametrize("n_inputs", [1, 8, 21])
def test_the_tiles_multiply_as_the_whole_covariance_does(n_inputs):
    rng = np.random.default_rng(0)
    model = sl.AdaptiveLLM(n_inputs, 1)
    model.train(rng.normal(size=(100, n_inputs)), rng.normal(size=(100, 1)))
    P = covariance(model)
    phi, h = rng.normal(size=len(P)), np.empty(len(P))
    project(model.state.kalman, phi, h)
    np.testing.assert_allclose(h, P @ phi, atol=1e-12)


def test_the_covariance_stays_positive_with_identical_inputs():
    model = taught(path(100_000)[:, [0, 1, 2, 0]])
    n_features = 33 + 2 * 4
    assert np.linalg.eigvalsh(covariance(model)[:n_features, :n_features]).min() > 0


magnitudes = st.sampled_from([0.0, 1e-300, 1e-99, 1e-12, 1.0, 1e12, 1e99])


@settings(max_examples=60)
@given(st.lists(st.tuples(magnitudes, magnitudes, magnitudes, st.integers(1, 300)), max_size=6))
def test_any_run_of_scales_leaves_a_model_that_loads(phases):
    """Loading checks that every number is finite and every index in range."""
    model, rng = sl.AdaptiveLLM(2, 1, max_units=12), np.random.default_rng(0)
    for first, second, label, n in phases:
        X = rng.uniform(-1, 1, (n, 2))
        assert np.isfinite(model.replay(X * [first, second], label * X[:, 0] ** 2)).all()
    assert sl.dumps(sl.loads(sl.dumps(model))) == sl.dumps(model)
    memory = model.state.memory
    assert (np.bincount(memory.owner[: memory.n_stored], minlength=12) == memory.share).all()
    assert not memory.share[model.n_units :].any()


def test_units_describe_the_function_in_raw_units():
    X = np.random.default_rng(0).uniform(0, 1, (3_000, 2)) * [1e3, 1e-2]
    slopes = np.array([[2e-3, -300.0]])
    model = sl.AdaptiveLLM(2, 1, max_units=30)
    model.train(X, X @ slopes.T + 5)
    assert len(model.units) == model.n_units > 10
    for unit in model.units:
        assert unit.center.tolist() in X.tolist()
        np.testing.assert_allclose(unit.offset, slopes @ unit.center + 5, atol=0.05)
        np.testing.assert_allclose(unit.slope, slopes, rtol=0.3)
        assert (np.sqrt(unit.variance) < [2e3, 2e-2]).all()


def test_a_full_model_moves_its_units_to_new_ground():
    X, model = path(5_000), sl.AdaptiveLLM(3, 2, max_units=40)
    for inputs in (X, X + np.array([5.0, 0.0, 0.0])):
        model.train(inputs, measured(inputs))
    assert 5 <= sum(unit.center[0] > 2.5 for unit in model.units) <= 35


def test_a_seven_joint_model_holds_under_three_megabytes():
    assert len(sl.dumps(sl.AdaptiveLLM(21, 7))) < 3e6


def test_settings_survive_a_snapshot():
    model = sl.loads(sl.dumps(sl.AdaptiveLLM(3, 2, 17, (-np.inf, [1, 2]), adaptivity=0.25)))
    assert (model.max_units, model.adaptivity) == (17, 0.25)
    assert np.array_equal(model.limits, [[-np.inf, -np.inf], [1, 2]])


@pytest.mark.parametrize(
    "setting",
    [
        {"max_units": 0},
        {"max_units": 2.5},
        {"adaptivity": 2},
        {"limits": 3.0},
        {"limits": (1, 0)},
        {"limits": (0, np.nan)},
        {"limits": ([0, 0, 0], 1)},
        {"limits": ("0", "1")},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(sl.SettingError, match=next(iter(setting))):
        sl.AdaptiveLLM(3, 2, **setting)
