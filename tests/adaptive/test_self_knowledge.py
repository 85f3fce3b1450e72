"""The Jacobian, continuity, bounds, `std` and `novelty`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamllm as sl
from bench.long_day import measured, path, plant, taught

X = np.random.default_rng(0).uniform(-1, 1, (4_000, 3))
anywhere = st.lists(st.floats(-1e100, 1e100), min_size=3, max_size=3)


@pytest.fixture(scope="module")
def model():
    return taught(X)


@pytest.mark.parametrize("n_rows", [2, 30, 4_000])
def test_the_jacobian_equals_finite_differences(n_rows):
    units = np.array([1e-3, 1.0, 50.0])
    model = taught(X[:n_rows] * units + [0.0, 40.0, 0.0], measured(X[:n_rows]))
    points = np.r_[X[:200], 8 * X[200:260]] * units + [0.0, 40.0, 0.0]
    steps = np.diag(1e-7 * units)
    differences = [model.apply(points + step) - model.apply(points - step) for step in steps]
    expected = np.stack(differences, 2) / 2e-7
    np.testing.assert_allclose(model.jacobian(points) * units, expected, atol=1e-5, rtol=1e-5)


def test_predictions_are_continuous_across_units(model):
    """A step would not shrink with the distance between the points."""
    ends = 2.0 * X[:2]
    leaps = [
        np.abs(np.diff(model.apply(np.linspace(*ends, n)), axis=0)).max() for n in (4_000, 400_000)
    ]
    assert leaps[1] < 0.03 * leaps[0]


@given(x=anywhere)
def test_a_prediction_stays_near_the_labels_seen(model, x):
    Y = measured(X)
    assert (model.apply(x) >= Y.min(0) - np.ptp(Y, 0)).all()
    assert (model.apply(x) <= Y.max(0) + np.ptp(Y, 0)).all()
    assert np.isfinite([*model.std(x), model.novelty(x), *model.jacobian(x).flat]).all()


def test_limits_hold_from_before_the_first_sample():
    model = sl.AdaptiveLLM(3, 2, limits=([0.25, -np.inf], [0.5, 0.0]))
    predictions = model.replay(X, measured(X))
    assert (predictions[:, 0].min(), predictions[:, 0].max()) == (0.25, 0.5)
    assert predictions[:, 1].max() == 0.0
    assert not model.jacobian(X)[model.apply(X) == [0.5, 0.0]].any()


@pytest.mark.parametrize("deviation", [0.01, 100.0])
@pytest.mark.parametrize("inputs", [X, path(4_000)], ids=["scattered", "on a path"])
def test_two_std_cover_about_95_percent(deviation, inputs):
    Y = plant(inputs) + np.random.default_rng(1).normal(0, deviation, (len(inputs), 2))
    model, covered = taught(inputs[:2_000], Y[:2_000]), []
    for x, y in zip(inputs[2_000:], Y[2_000:], strict=True):
        covered.append(2 * model.std(x) >= np.abs(y - model.step(x, y)))
    # With little noise most of the error is the map's own, which std counts several times over.
    assert 0.92 < np.mean(covered) <= (0.98 if deviation > 1 else 0.99 if inputs is X else 1.0)


def test_std_follows_the_noise_from_place_to_place():
    x = np.random.default_rng(0).uniform(-1, 1, (10_000, 1))
    model = sl.AdaptiveLLM(1, 1)
    model.train(x, np.random.default_rng(1).normal(x, np.where(x > 0, 0.3, 0.03)))
    assert model.std([0.6]) > 1.5 * model.std([-0.6])


def test_unknown_ground_is_recognised(model):
    known = np.random.default_rng(1).uniform(-1, 1, (500, 3))
    assert model.novelty(known).max() < 1
    for x in ([2.0, 0, 0], [0, 0, -2.0], [1e50, 0, 0]):
        assert model.novelty(x) > 1
        assert (model.std(x) > 3 * np.median(model.std(known), 0)).all()


def test_a_hole_in_the_data_is_unknown_ground():
    model = taught(X[np.abs(X[:, 0]) > 0.7])
    assert model.novelty([0.0, 0.0, 0.0]) > 1 > model.novelty([0.8, 0.0, 0.0])


@pytest.mark.parametrize("n_rows", [0, 1])
def test_a_new_model_answers_and_says_that_it_knows_nothing(n_rows):
    model = sl.AdaptiveLLM(3, 2)
    model.train(X[:n_rows], np.full((n_rows, 2), 4.0))
    assert model.apply(X[0]).tolist() == [4.0 * n_rows] * 2
    assert model.novelty(X[0]) > 1
    assert (model.std(X[0]) == 1e100).all()


def test_asking_changes_nothing(model):
    before = sl.dumps(model)
    for ask in (model.apply, model.std, model.novelty, model.jacobian):
        ask(1e9 * X[:10])
    assert sl.dumps(model) == before
