"""Settings, units, size, and the parts against their equations in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamllm as sl
from bench.long_day import measured, path, taught
from tests.adaptive import twin

SIZES = [(1, 1), (7, 8), (8, 9), (21, 7)]


@pytest.mark.parametrize(("n_inputs", "n_outputs"), SIZES)
def test_predictions_follow_the_equations(n_inputs, n_outputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_500, n_inputs))
    model = sl.AdaptiveLLM(n_inputs, n_outputs, 50)
    model.train(X, np.sin(X @ rng.normal(size=(n_inputs, n_outputs))))
    for x in 0.9 * X[-20:]:
        np.testing.assert_allclose(model.apply(x), twin.apply(twin.unpack(model), x), atol=1e-10)


@pytest.mark.parametrize(("n_inputs", "n_outputs"), SIZES)
@pytest.mark.parametrize(("pace", "adaptivity"), [(0.003, 0.5), (1.0, 0.6)])
def test_learning_follows_the_equations(n_inputs, n_outputs, pace, adaptivity):
    """While young, when full, and across a change. Each step starts from the model's state."""
    rng, t = np.random.default_rng(0), np.arange(9_000)[:, None]
    X = np.sin(pace * t * rng.uniform(1, 3, n_inputs))
    Y = np.sin(X @ rng.normal(size=(n_inputs, n_outputs)) / n_inputs**0.5) + 1.0 * (t > 8_000)
    Y += rng.normal(0, 0.02, Y.shape)
    model, done, n_steps = sl.AdaptiveLLM(n_inputs, n_outputs, 40, adaptivity=adaptivity), 0, 0
    for row in np.r_[300:340, 7_990:8_200]:
        model.train(X[done:row], Y[done:row])
        ours, average, done = twin.unpack(model), model.state.average, row + 1
        was_holding = model.state.guard.hold
        model.train(X[row], Y[row])
        theirs = twin.unpack(model)
        if theirs.now == ours.now or was_holding:
            continue
        rows = np.c_[X, Y][done - average.count : done]
        twin.learn(ours, rows.mean(0), np.ravel(average.noise)[:n_outputs], average.travel)
        n_steps += 1
        for name, value in vars(theirs).items():
            np.testing.assert_allclose(getattr(ours, name), value, 1e-7, 1e-10, err_msg=name)
    assert n_steps > 40
    assert model.summary()["changes"] > 0 or n_inputs == 1  # One input is simply learned anew.


def test_the_covariance_stays_positive_with_identical_inputs():
    assert np.linalg.eigvalsh(twin.unpack(taught(path(100_000)[:, [0, 1, 2, 0]])).P).min() > 0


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
    store = model.state.store
    assert (np.bincount(store.owner[: store.count], minlength=12) == store.share).all()
    assert not store.share[model.n_units :].any()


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
    settings = {"adaptivity": 0.25, "dt": 0.002, "disturbance_time": 0.05, "learn_within": 4.0}
    model = sl.loads(sl.dumps(sl.AdaptiveLLM(3, 2, 17, (-np.inf, [1, 2]), **settings)))
    assert model.max_units == 17
    assert {name: getattr(model, name) for name in settings} == settings
    assert np.array_equal(model.limits, [[-np.inf, -np.inf], [1, 2]])


@pytest.mark.parametrize(
    "setting",
    [
        {"max_units": 0},
        {"max_units": 2.5},
        {"adaptivity": 2},
        {"dt": 0},
        {"dt": "1 ms"},
        {"disturbance_time": -1},
        {"learn_within": 5},
        {"learn_within": 0, "dt": 0.001},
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
