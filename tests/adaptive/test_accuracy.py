"""What the defaults reach, on simulated plants and on the real recordings."""

import numpy as np
import pytest

import streamllm as sl
from bench import arm
from bench.accuracy import coverage
from bench.long_day import nmse
from bench.timing import peers, score


def test_a_linear_function_is_learned_from_few_samples():
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(400, 5)), rng.normal(size=(5, 2))
    model = sl.AdaptiveLLM(5, 2)
    model.train(X[:200], X[:200] @ slopes + 7.0)
    assert nmse(model.apply(X[200:]), X[200:] @ slopes + 7.0) < 0.01


def test_a_curve_is_learned():
    x, grid = np.random.default_rng(0).uniform(0, 100, (2_000, 1)), np.arange(100.0)[:, None]
    model = sl.AdaptiveLLM(1, 1)
    model.train(x, np.sin(x / 10))
    assert nmse(model.apply(grid), np.sin(grid / 10)) < 0.005


def test_an_arm_is_predicted_on_a_path_that_it_has_not_taken():
    X, Y = arm.record(arm.motion(32_000))
    model = sl.AdaptiveLLM(18, 6)
    model.train(X[:30_000], Y[:30_000])
    affine = np.c_[X, np.ones(len(X))]
    linear = affine[30_000:] @ np.linalg.lstsq(affine[:30_000], Y[:30_000])[0]
    assert nmse(model.apply(X[30_000:]), Y[30_000:]) < 0.4 * nmse(linear, Y[30_000:])


def test_a_slow_motion_keeps_a_place_among_the_stored_samples():
    fast, creep = arm.motion(12_000), np.zeros((1_000, 18))
    creep[:, 1] = np.linspace(0.0, 1.5, len(creep))
    model = sl.AdaptiveLLM(18, 6)
    model.train(*arm.record(np.r_[fast[:10_000], creep, fast[10_000:]]))
    stored = model.to_record()["samples"]["x"]
    assert np.sum(abs(stored[:, 6:12]).max(1) < 0.05) > 10


def test_fine_detail_is_found_among_irrelevant_inputs():
    X = np.random.default_rng(0).uniform(-1, 1, (22_000, 8))
    Y = np.exp(-30 * X[:, :1] ** 2) + np.abs(X[:, 1:2] - 0.3)
    model = sl.AdaptiveLLM(8, 1)
    model.train(X[:20_000], Y[:20_000])
    assert nmse(model.apply(X[20_000:]), Y[20_000:]) < 0.025
    widths = model.units[0].variance
    assert widths[0] < 0.2 * widths[2:].min()


def test_the_recordings_beat_the_tuned_peers(shared):
    streams, recorded = score().load_streams(), peers()["streams"]
    ours = {name: score().errors(sl.AdaptiveLLM, *stream) for name, stream in streams.items()}
    # Rounding differs between processors, and moves `frozen` by up to a tenth. `next` rewards
    # following the last label, which is unsafe in a loop, so it has no bound.
    for peer, bounds in {"lwpr": [0.5, 0.5], "issgpr": [0.8, 0.9]}.items():
        ratios = [np.divide(ours[name], recorded[name][peer]["error"]) for name in streams]
        assert (score().geometric_mean(ratios)[1:] < bounds).all()
    for name, errors in ours.items():
        best = np.min([peer["error"] for peer in recorded[name].values()], axis=0)
        assert (np.divide(errors, best)[1:] < [1.5, 2.0]).all(), name


def test_two_std_cover_the_recordings(shared):
    for X, Y in score().load_streams().values():
        # Rounding differs between processors, and moves these shares by a few hundredths.
        assert min(coverage(X, Y)) > 0.8


@pytest.mark.parametrize(("n_inputs", "bound"), [(2, 0.012), (10, 0.012), (20, 0.03)])
def test_the_cross_function(shared, n_inputs, bound):
    assert score().cross_error(sl.AdaptiveLLM, n_inputs) < bound
