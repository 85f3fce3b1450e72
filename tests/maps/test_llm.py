import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm import compiled
from tests.maps.twin import Twin
from tests.models import llm, stream


@st.composite
def networks(draw):
    """A random LLM with random units, and 30 samples for it."""
    n_inputs, n_outputs = draw(st.integers(1, 5)), draw(st.integers(1, 3))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    model = sl.LLM(
        n_inputs,
        n_outputs,
        covariance=draw(st.sampled_from(["diagonal", "full"])),
        slope_norm=draw(st.sampled_from(["length", "squared"])),
        softmax=draw(st.booleans()),
    )
    ranges = [(-1, 1)] * n_inputs
    model.init_uniform(draw(st.integers(1, 20)), ranges, rng.uniform(0.05, 0.5, n_inputs))
    for unit in model.units:
        unit.set(unit.center, rng.normal(size=n_outputs), rng.normal(size=(n_outputs, n_inputs)))
    for rate in model.rates:
        setattr(model, rate, rng.uniform(0, 0.1))
    # Outside the centres' range, so that no sample comes within the slope step's floor of one.
    X = rng.uniform(1.05, 1.5, (30, n_inputs)) * rng.choice([-1, 1], (30, n_inputs))
    return model, X, rng.normal(size=(30, n_outputs))


@given(networks(), st.integers(0, 15))
def test_matches_the_numpy_twin(network, flags):
    model, X, Y = network
    twin = Twin(model)
    for x, y in zip(X[:10], Y, strict=False):
        assert_allclose(model.apply(x), twin.apply(x), rtol=1e-10, atol=1e-10)
        model.train(x, y, flags)
        twin.train(x, y, flags)
    after = Twin(model)
    for part in "cwAV":
        assert_allclose(getattr(after, part), getattr(twin, part), rtol=1e-10, atol=1e-10)


@given(networks(), st.sampled_from([1.0, 100.0]))
def test_a_step_has_the_bits_of_apply_and_then_train(network, distance):
    model, X, Y = network
    twin = sl.loads(sl.dumps(model))
    for x, y in zip(distance * X[:10], Y, strict=False):
        assert_array_equal(model.step(x, y), twin.apply(x))
        twin.train(x, y)
    assert sl.dumps(model) == sl.dumps(twin)


@pytest.mark.parametrize("case", ["sine", "wide", "plain_gates", "outputs_only", "no_centers"])
def test_matches_icl(shared, case):
    runs = np.load(shared / "reference/icl_runs.npz")
    run = {key.partition("/")[2]: runs[key] for key in runs if key.startswith(f"{case}/")}
    model = sl.LLM(run["x"].shape[1], run["y"].shape[1], softmax=bool(run["softmax"]))
    model.init_centers(run["initial_centers"], run["variance"])
    model.epsilon_out, model.epsilon_a = 0.1, 0.02
    model.train(run["x"], run["y"], int(run["flags"]))
    assert_allclose(model.apply(run["x"]), run["predictions"], atol=1e-4)
    for part in ("center", "offset", "slope"):
        assert_allclose([getattr(u, part) for u in model.units], run[f"{part}s"], atol=1e-4)


@given(networks())
def test_the_jacobian_equals_finite_differences(network):
    model, X, Y = network
    model.train(X, Y)
    x, nudges = X[0] / 2, 1e-6 * np.eye(model.n_inputs)
    differences = (model.apply(x + nudges) - model.apply(x - nudges)).T / 2e-6
    assert_allclose(model.jacobian(x), differences, rtol=1e-5, atol=1e-6)
    assert_array_equal(model.jacobian(X)[3], model.jacobian(X[3]))


def test_single_steps_are_training_with_one_flag():
    one, other, (X, Y) = llm(), llm(), stream(20, 2)
    one.train_centers(X)
    one.train_sigmas(X[0])
    one.train_outputs(X, Y)
    one.train_matrices(X, Y)
    other.train(X, Y, sl.Train.CENTERS)
    other.train(X[0], Y[0], sl.Train.SIGMAS)
    other.train(X, Y, sl.Train.OUTPUTS)
    other.train(X, Y, sl.Train.MATRICES)
    assert sl.dumps(one) == sl.dumps(other) != sl.dumps(llm())
    assert_array_equal(one.error(X, Y), Y - one.apply(X))


def test_a_compiled_loop_sets_rates_and_flags_and_takes_any_array():
    @numba.njit
    def loop(state, x, y, slopes):
        state.epsilon_out = 0.5
        compiled.train(state, x, y, sl.Train.OUTPUTS | sl.Train.CENTERS)
        return compiled.jacobian(state, x, slopes)

    model, twin, slopes = llm(), llm(), np.empty((3, 2)).T
    x, y = np.array([1, 9, 0, 9, 1], np.float32)[::2], np.array([1, 2])
    assert loop(model.state, x, y, slopes) == sl.Status.OK
    twin.epsilon_out = 0.5
    twin.train(x, y, sl.Train.OUTPUTS | sl.Train.CENTERS)
    assert sl.dumps(model) == sl.dumps(twin)
    assert_array_equal(slopes, twin.jacobian(x))


def test_far_from_every_unit_the_nearest_answers():
    model = sl.LLM(1, 1)
    model.init_centers([0, 1], variance=0.01)
    model.units[1].set(1, 5, 2)
    assert model.apply(1001) == [2005]
    model.softmax = False
    assert model.apply(1001) == [0]


def test_large_raw_inputs_do_not_make_the_slopes_diverge():
    X = np.random.default_rng(0).uniform(0, 1e6, (5000, 1))
    model = sl.LLM(1, 1, 3, [(0, 1e6)], variance=1e10)
    model.train(X, X / 1e6)
    assert np.abs(model.error(X, X / 1e6)).mean() < 0.1


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_widths_learn_the_spread_and_never_collapse(covariance):
    spread = np.array([[2.0, 1.2], [1.2, 1.0]])
    model = sl.LLM(2, 1, covariance=covariance)
    model.init_centers([[0, 0]])
    model.epsilon_sigma = 0.001
    model.train_sigmas(np.random.default_rng(0).multivariate_normal([0, 0], spread, 20_000))
    expected = spread if covariance == "full" else spread * np.eye(2)
    assert_allclose(model.units[0].covariance, expected, atol=0.15)
    model.epsilon_sigma = 1.0
    model.train(np.zeros((100, 2)), np.ones(100))
    assert np.linalg.eigvalsh(model.units[0].covariance).min() > 0
    assert np.isfinite(model.apply([1, 1])).all()


def test_use_before_initialisation_is_an_error_and_initialising_again_is_not():
    model = sl.loads(sl.dumps(sl.LLM(3, 2)))
    model.epsilon_in = 0.5
    for use in (model.apply, model.jacobian, model.train_centers):
        with pytest.raises(sl.NotInitializedError, match="init_uniform"):
            use(np.zeros(3))
    assert compiled.apply(model.state, np.zeros(3), np.zeros(2)) == sl.Status.NOT_INITIALIZED
    for n_units in (20, 3):
        model.init_uniform(n_units, [(0, 1), (5, 6), (2, 2)])
        centers = np.array([unit.center for unit in model.units])
        assert (model.n_units, model.epsilon_in) == (n_units, 0.5)
        assert ((centers >= [0, 5, 2]) & (centers <= [1, 6, 2])).all()


def test_units_are_set_whole_or_not_at_all_and_print():
    model = llm()
    unit = model.units[-1]
    unit.set([1, 2, 3], [4, 5], range(6))
    with pytest.raises(sl.SettingError, match=r"slope\[0, 0\] is nan"):
        unit.set([0, 0, 0], [0, 0], np.full((2, 3), np.nan))
    with pytest.raises(ValueError, match="read-only"):
        unit.center[0] = 9
    assert_array_equal(unit.center, [1, 2, 3])
    assert_array_equal(unit.slope, [[0, 1, 2], [3, 4, 5]])
    assert "unit 10\n  center   [1. 2. 3.]" in str(model.units)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sl.LLM(0, 1), "n_inputs is 0"),
        (lambda: sl.LLM(1, 1, 5), "go together"),
        (lambda: sl.LLM(2, 1, 5, [(0, 1)]), r"shape \(2, 2\)"),
        (lambda: sl.LLM(1, 1, 5, [(1, 0)]), "low, high"),
        (lambda: sl.LLM(1, 1, 5, [(0, 1)], variance=0), "positive"),
        (lambda: sl.LLM(1, 1, 10**9, [(0, 1)]), "n_units"),
        (lambda: sl.LLM(500, 200, 9000, [(0, 1)] * 500), "GiB"),
        (lambda: sl.LLM(1, 1, covariance="tied"), "'diagonal' or 'full'"),
        (lambda: setattr(llm(), "epsilon_a", np.nan), "epsilon_a is nan"),
        (lambda: llm().train(*stream(1, 2), flags=16), "flags is 16"),
        (lambda: llm().replay(*stream(1, 2), delay=-1), "delay is -1"),
    ],
)
def test_a_bad_setting_is_named(mistake, message):
    with pytest.raises(sl.SettingError, match=message):
        mistake()
