"""Changes of the plant, and the trade between remembering and adapting."""

import numpy as np
import pytest

import streamllm as sl
from bench import arm, drift
from bench.long_day import measured, nmse, path, plant


@pytest.mark.parametrize(
    ("order", "noise"),
    [*((order, 0.0) for order in drift.PATHS), ("repeating", 0.3), ("random order", 0.3)],
)
def test_a_payload_is_mostly_noticed_at_once(order, noise):
    """Of four arms. None is sought just after unknown ground, which some paths keep entering."""
    noticed = 0
    for seed in range(4):
        X, (Y, _), _ = drift.stream(order, seed, noise)
        model = sl.AdaptiveLLM(18, 6)
        model.train(X[: drift.BEFORE], Y[: drift.BEFORE])
        before = model.summary()["changes"]
        model.train(X[drift.BEFORE :][:300], Y[drift.BEFORE :][:300])
        noticed += model.summary()["changes"] > before
    assert noticed >= {"repeating": 3, "never repeating": 1, "random order": 4}[order]


@pytest.mark.parametrize("order", ["repeating", "random order"])
@pytest.mark.parametrize("noise", drift.NOISES)
def test_no_change_is_declared_on_known_ground_without_one(order, noise):
    X, (_, Y), _ = drift.stream(order, 0, noise)
    model = sl.AdaptiveLLM(18, 6)
    model.train(X, Y)
    assert model.summary()["changes"] == 0


def test_it_recovers_twice_as_fast_as_issgpr_with_the_same_steady_error():
    streams = [drift.stream("random order", 0, noise=0.3)]
    steady, _, lost = drift.judge(drift.ours, streams)[0]
    theirs = [drift.judge(drift.issgpr, streams, f, 4.0)[0] for f in drift.FORGETTING[-3:]]
    (*_, their_lost), matched = drift.tuned(theirs, steady)
    assert matched
    assert lost < 0.5 * their_lost


def test_a_region_visited_only_before_the_change_benefits():
    x = arm.motion(10_000, seed=3)
    x[:, 1] += np.where(np.arange(10_000) < 5_000, 0.6, -0.6)
    model = sl.AdaptiveLLM(18, 6)
    model.train(*arm.record(x, 2.0 * (np.arange(10_000) > 7_500)))
    loaded, unloaded = arm.torque(x[:5_000], 2.0), arm.torque(x[:5_000])
    # This path never repeats, so the change is found late, and the region inherits only a little.
    assert nmse(model.apply(x[:5_000]), loaded) < nmse(unloaded, loaded)


def test_a_collision_leaves_other_regions_known():
    X, elsewhere = path(10_000), path(30_000) + np.array([2.5, 0.0, 0.0])
    Y = measured(elsewhere)
    Y[10_000:10_100] += 1.0
    model = sl.AdaptiveLLM(3, 2)
    model.train(np.r_[X, elsewhere], np.r_[measured(X), Y])
    assert nmse(model.apply(X), plant(X)) < 0.1


def test_a_contact_is_not_erased_from_the_residual_at_once():
    X = path(5_003)
    Y = measured(X)
    Y[5_000:] += 1.0
    assert ((Y - sl.AdaptiveLLM(3, 2).replay(X, Y))[5_000:] > 0.5).all()


def late_error(adaptivity, X, Y):
    predictions = sl.AdaptiveLLM(3, 2, adaptivity=adaptivity).replay(X, Y, delay=20)
    return nmse(predictions[-5_000:], Y[-5_000:])


def test_adaptivity_trades_remembering_for_adapting():
    X = np.random.default_rng(0).uniform(-1, 1, (15_000, 3))
    steady = measured(X)
    wandering = steady + np.sin(np.arange(len(X)) / 1_000)[:, None] * X[:, :2]
    assert late_error(1.0, X, wandering) < late_error(0.5, X, wandering)
    assert late_error(0.5, X, wandering) < late_error(0.0, X, wandering)
    assert late_error(0.0, X, steady) < late_error(1.0, X, steady)


@pytest.mark.parametrize("bandwidth", [5.0, 15.0, 60.0])
def test_a_joint_that_learns_from_its_own_commands_stays_stable(bandwidth):
    """1 kHz and 2 ms of delay. The label is the raw command, with no nominal model at all."""

    def tracking_error(model):
        rng, dt, n = np.random.default_rng(0), 1e-3, 12_000
        omega = np.array([1.3, 2.9])
        phase = np.arange(n)[:, None] * dt * omega
        waves = 1 - np.cos(phase), omega * np.sin(phase), omega**2 * np.cos(phase)
        q = qd = smooth = 0.0
        pending, errors = [0.0, 0.0], []
        for goal in 0.3 * np.stack(waves, 1).sum(2):
            sensed = q + rng.normal(0, 1e-5), qd + rng.normal(0, 1e-3)
            acceleration = (sensed[1] - smooth) / 0.01
            smooth += dt * acceleration
            command = bandwidth**2 * (goal[0] - sensed[0]) + 1.4 * bandwidth * (goal[1] - sensed[1])
            if model:
                command += model.apply(goal)[0]
                model.train([*sensed, acceleration], command)
            errors.append(goal[0] - q)
            pending.append(command)
            qd += dt * (pending.pop(0) - 8 * np.sin(q) - 0.5 * qd - np.tanh(qd / 0.05))
            q += dt * qd
        return np.sqrt(np.mean(np.square(errors)))

    assert tracking_error(sl.AdaptiveLLM(3, 1)) < 0.25 * tracking_error(None)
