"""The trials of bench/long_day.py, shorter, and the guard against wild rows."""

import numpy as np
import pytest

import streamllm as sl
from bench import long_day
from bench.long_day import frozen_error, measured, nmse, path, plant, taught

TRIALS = {
    "exactly still": lambda: long_day.standing_still(100_000, 0.0),
    "still with jitter": lambda: long_day.standing_still(100_000, 1e-4),
    "staying away": lambda: long_day.staying_away(100_000),
    "twin inputs": lambda: long_day.twin_inputs(200_000),
    "start from rest": lambda: long_day.start_from_rest(20_000),
    "stuck input": lambda: long_day.stuck_input(20_000),
    "offset": lambda: long_day.other_units(offset=[1.8e9, 0, 0]),
    "scales": lambda: long_day.other_units(0.0, [1e-12, 1e-6, 1e6], [1e6, 1e-6]),
    "wild first x": lambda: long_day.wild_row(0, "x"),
    "wild early y": lambda: long_day.wild_row(7, "y"),
    "wild x": lambda: long_day.wild_row(5_000, "x"),
    "wild y": lambda: long_day.wild_row(5_000, "y"),
}


@pytest.mark.parametrize("trial", TRIALS)
def test_it_does_no_harm(trial):
    error, without = TRIALS[trial]()
    assert error < 3 * without < 0.03


def arrays(fields):
    for value in fields.values():
        yield from arrays(value) if isinstance(value, dict) else [np.asarray(value)]


def test_nothing_decays_into_denormal_numbers():
    """One input and one output go dead, and the rest stand still."""
    X = path(3_000)
    model = taught(X)
    model.adaptivity = 1.0
    for _ in range(4):
        model.train(np.tile([0.0, 0.5, 0.0], (100_000, 1)), np.zeros((100_000, 2)))
        for values in arrays(model.state.export()):
            assert np.isfinite(values).all()
            assert (np.abs(values[values != 0]) > 1e-250).all()


def test_labels_that_are_nearly_denormal_leave_no_denormal_weights():
    X = path(3_000)
    model = sl.AdaptiveLLM(3, 2, adaptivity=1.0)
    model.train(X, 1e-300 * X[:, :2])
    assert not np.any(model.state.map.weight)


def test_there_is_no_spike_on_moving_again():
    X = path(11_000)
    model = taught(X[:10_000])
    still = np.tile(X[10_000], (50_000, 1))
    model.train(still, measured(still))
    errors = model.replay(X[10_000:], measured(X[10_000:])) - plant(X[10_000:])
    assert np.abs(errors).max() < 0.2


def test_there_is_no_spike_when_a_stuck_input_moves():
    X, offset = path(6_000), np.array([0.0, 0.0, 9.81])
    X[:, 2] *= np.clip((np.arange(6_000) - 5_000) / 100, 0, 1)
    errors = sl.AdaptiveLLM(3, 2).replay(X + offset, measured(X)) - plant(X)
    # The guard holds its first motion back, so the map misses its effect, but adds nothing to it.
    effect = plant(X) - plant(X * [1, 1, 0])
    assert np.abs(errors[5_000:]).max() < np.abs(effect).max()


def test_a_wild_row_changes_no_prediction():
    X = path(3_000)
    Y = measured(X)
    model = taught(np.insert(X, 2_000, 1e6, 0), np.insert(Y, 2_000, Y[2_000], 0))
    spoilt = taught(X[:2_000], Y[:2_000])
    before = spoilt.apply(X)
    spoilt.train(np.full(3, 1e6), Y[2_000])
    assert np.array_equal(spoilt.apply(X), before)
    assert frozen_error(model, X) < 1.5 * frozen_error(taught(X, Y), X)
    assert model.summary()["held_back"] == 1


@pytest.mark.parametrize("shift", [1e2, 1e6])
def test_a_wild_value_is_learned_once_it_lasts(shift):
    """It is held back for four ranges of travel, which take this path about 700 rows."""
    X = path(12_000)  # At a scale that is all new the map is young again, and so it is slow.
    model = taught(X[:2_000])
    Y = measured(X) + np.array([shift, 0.0])
    model.train(X[2_000:], Y[2_000:])
    assert 400 < model.summary()["held_back"] < 1_000
    assert model.apply(X[-1])[0] == pytest.approx(Y[-1, 0], rel=0.05)


@pytest.mark.parametrize("rows", [[5], [0, 2, 9], range(3_000, 3_050)])
def test_absurd_rows_do_no_harm_at_rest_or_in_a_burst(rows):
    X = np.r_[np.tile(path(1), (500, 1)), path(8_000)]
    spoilt = X.copy()
    spoilt[rows, 0] = 1e6
    assert frozen_error(taught(spoilt, plant(X)), X) < 0.02


@pytest.mark.parametrize("spike", [30.0, 300.0])
@pytest.mark.parametrize("start", ["moving", "at rest", "random order"])
def test_a_spike_among_the_first_rows_does_not_set_the_scale(start, spike):
    X = np.r_[np.tile(path(1), (500 * (start == "at rest"), 1)), path(8_000)]
    if start == "random order":
        X = np.random.default_rng(0).permutation(X)
    spoilt = X.copy()
    spoilt[3, 0] += spike
    assert frozen_error(taught(spoilt, plant(X)), X) < 0.02


def test_spikes_too_small_for_the_guard_count_for_little():
    X = path(10_000)
    Y = measured(X)
    Y[50::100, 0] += 15.0
    assert frozen_error(taught(X, Y), X) < 0.02


def test_rare_pulses_of_a_quiet_input_are_learned():
    X = path(8_000)
    X[:, 2] = np.arange(8_000) % 40 == 39
    pulses = X[39::40]
    assert nmse(taught(X).apply(pulses), plant(pulses)) < 0.05


@pytest.mark.parametrize("max_units", [1, 2, 9])
def test_a_few_units_are_enough_to_learn(max_units):
    X, model = path(10_000), sl.AdaptiveLLM(3, 2, max_units)
    model.train(X, measured(X))
    assert model.n_units <= max_units
    assert frozen_error(model, X) < 0.1
