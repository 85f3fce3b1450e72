"""`disturbance`, `observe` and `learn_within`."""

import copy

import numba
import numpy as np
import pytest

import streamllm as sl
from bench.plants import crank, crank_torque
from bench.trials import teach
from streamllm import compiled
from streamllm.interop import CFunctions

HZ = 500
X = crank(2, HZ, start=40.0)
PUSHED = crank_torque(X) + 3.0


@pytest.fixture
def model():
    return teach(sl.AdaptiveLLM(2, 1, dt=1 / HZ, limits=(-20, 20)), crank(40, HZ), 0)


def test_it_takes_a_load_that_the_map_of_the_first_moments_must_not_explain():
    """The arm sags as the drives come on, so the label grows with the angle's error."""
    sag = 1 - np.cos(np.arange(HZ // 4) / HZ * 12)[:, None]
    model = sl.AdaptiveLLM(1, 1, dt=1 / HZ)
    model.train(0.01 * sag, 5 * sag)
    assert model.apply([0.0]) + model.disturbance > 0.8 * 5 * sag[-1]


@pytest.mark.parametrize("seconds", [0.02, 0.2])
def test_it_rises_with_its_time_constant_and_stays_out_of_the_map(model, seconds):
    model.disturbance_time, n = seconds, round(seconds * HZ)
    before = model.apply(X)
    model.observe(X[:n], PUSHED[:n])
    assert model.disturbance == pytest.approx(3 * (1 - np.exp(-1)), abs=0.15)
    assert np.array_equal(model.apply(X), before)


def test_a_load_that_changes_at_rest_shows_in_it_alone(model):
    still = np.tile(X[0], (HZ, 1))
    model.train(still, crank_torque(still))
    before = model.apply(X)
    model.train(still, crank_torque(still) + 3.0)
    assert model.disturbance == pytest.approx(3.0, abs=0.15)
    assert np.array_equal(model.apply(X), before)


@pytest.mark.parametrize(("wild_x", "wild_y"), [(50.0, 0.0), (0.0, 6000.0)])
def test_it_fades_while_a_sensor_has_failed(model, wild_x, wild_y):
    model.observe(X, PUSHED)
    model.train(X[:100] + wild_x, PUSHED[:100] + wild_y)
    assert abs(model.disturbance) < 0.01
    assert model.summary()["held_back"] >= 100


def test_it_follows_again_as_soon_as_the_inputs_are_back_in_range(model):
    model.train(X[:300] + 50.0, PUSHED[:300])
    model.train(X[:50], PUSHED[:50])
    assert model.disturbance == pytest.approx(3.0, abs=0.15)


def test_with_the_map_it_stays_within_the_limits(model):
    model.observe(X, PUSHED + 50.0)
    assert model.apply(X[-1]) + model.disturbance == pytest.approx(20.0, abs=0.2)


def test_it_shows_a_contact_that_is_held_back(model):
    model.learn_within, before = 5, model.apply(X)
    model.train(X, PUSHED)
    assert model.disturbance == pytest.approx(3.0, abs=0.15)
    assert np.array_equal(model.apply(X), before)


def test_it_needs_dt():
    with pytest.raises(sl.SettingError, match="dt"):
        _ = sl.AdaptiveLLM(2, 1).disturbance
    with pytest.raises(sl.SettingError, match="dt"):
        sl.AdaptiveLLM(2, 1).observe(X, PUSHED)


def test_every_interface_observes_alike(model):
    in_loop, in_c, x, y = copy.deepcopy(model), copy.deepcopy(model), X[0], PUSHED[0]
    model.observe(x, y)
    assert numba.njit(lambda *a: compiled.observe(*a))(in_loop.state, x, y) == sl.Status.OK
    c = CFunctions(in_c)
    assert c.observe(c.state, x.ctypes.data, 2, y.ctypes.data, 1) == sl.Status.OK
    assert sl.dumps(in_loop) == sl.dumps(in_c) == sl.dumps(model)
