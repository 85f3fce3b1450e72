"""A robot's day, with the default settings: python -m bench.long_day [--full]

Each trial gives the error (MSE / var(y), on clean labels) of a model that went through something
awkward, beside that of a model that did not. `--full` runs the twin inputs for 1e7 steps, not 1e6.
The tests run the same trials, shorter.
"""

import sys

import numpy as np

import streamllm as sl
from bench.timing import print_table

NOISE = 0.02


def path(n, start=0):
    """Three inputs that wander smoothly within +-1, and never repeat."""
    t = np.arange(start, start + n)[:, None]
    return 0.6 * np.sin(t * [0.011, 0.017, 0.023] + [0, 1, 2]) + 0.4 * np.sin(
        t * [0.031, 0.0071, 0.0133]
    )


def plant(X):
    a, b, c = X.T[:3]
    return np.c_[np.sin(2 * a) + b * c, np.cos(a + b) - 0.5 * c]


def measured(X, seed=0):
    return plant(X) + np.random.default_rng(seed).normal(0, NOISE, (len(X), 2))


def nmse(predicted, Y):
    return float((((predicted - Y) ** 2).mean(0) / Y.var(0)).mean())


def taught(X, Y=None):
    model = sl.AdaptiveLLM(X.shape[1], 2)
    model.train(X, measured(X) if Y is None else Y)
    return model


def frozen_error(model, X):
    return nmse(model.apply(X), plant(X))


def in_pieces(model, n, inputs):
    """Train on `inputs(count, start)`, without holding all n rows at once."""
    for start in range(0, n, 100_000):
        X = inputs(min(100_000, n - start), start)
        model.train(X, measured(X, start))


def standing_still(n, jitter):
    """Train, hold still for n steps, and ask about everywhere else."""
    X, rng = path(10_000), np.random.default_rng(0)
    model = taught(X)
    before = frozen_error(model, X)
    in_pieces(model, n, lambda count, _: X[-1] + rng.normal(0, jitter, (count, 3)))
    return frozen_error(model, X), before


def staying_away(n):
    """Train in one region, work in another for n steps, and ask about the first."""
    X = path(10_000)
    model = taught(X)
    before = frozen_error(model, X)
    in_pieces(model, n, lambda count, start: path(count, start) + np.array([2.5, 0.0, 0.0]))
    return frozen_error(model, X), before


def twin_inputs(n):
    """A fourth input repeats the first for n steps; beside the error after 20,000."""

    def inputs(count, start):
        return path(count, start)[:, [0, 1, 2, 0]]

    model, unseen = taught(inputs(20_000, 0)), inputs(5_000, -5_000)
    before = frozen_error(model, unseen)
    in_pieces(model, n, inputs)
    return frozen_error(model, unseen), before


def start_from_rest(n):
    """n steps of sensor noise come before the first motion."""
    X, unseen = path(10_000), path(5_000, 10_000)
    rest = X[0] + np.random.default_rng(0).normal(0, 1e-4, (n, 3))
    return frozen_error(taught(np.r_[rest, X]), unseen), frozen_error(taught(X), unseen)


def stuck_input(n):
    """The third input reads 9.81 for n steps, and then moves."""
    X, unseen, offset = path(n + 10_000), path(5_000, -5_000), np.array([0.0, 0.0, 9.81])
    stuck = X.copy()
    stuck[:n, 2] = 0.0
    models = (taught(inputs + offset, measured(inputs)) for inputs in (stuck, X[n:]))
    return tuple(nmse(model.apply(unseen + offset), plant(unseen)) for model in models)


def other_units(offset=0.0, x_scale=1.0, y_scale=1.0):
    """The same stream with other origins or units."""
    X, unseen = path(10_000), path(5_000, 10_000)
    model = taught(X * x_scale + offset, measured(X) * y_scale)
    error = nmse(model.apply(unseen * x_scale + offset) / y_scale, plant(unseen))
    return error, frozen_error(taught(X), unseen)


def wild_row(row, side):
    """One value of "x" or "y" is a million times the range."""
    X, unseen = path(10_000), path(5_000, 10_000)
    data = {"x": X.copy(), "y": measured(X)}
    data[side][row, 1] = 2e6
    return frozen_error(taught(data["x"], data["y"]), unseen), frozen_error(taught(X), unseen)


def trials(n, n_twins):
    yield f"exactly still for {n:,} steps", *standing_still(n, 0.0)
    yield f"still, with jitter, for {n:,} steps", *standing_still(n, 1e-4)
    yield f"a region not visited for {n:,} steps", *staying_away(n)
    yield f"two identical inputs for {n_twins:,} steps", *twin_inputs(n_twins)
    yield f"a start after {n // 10:,} steps at rest", *start_from_rest(n // 10)
    yield f"an input stuck for {n // 10:,} steps", *stuck_input(n // 10)
    yield "an input offset by 1.8e9", *other_units(offset=[1.8e9, 0, 0])
    yield "scales of 1e-12, 1e-6 and 1e6", *other_units(0.0, [1e-12, 1e-6, 1e6], [1e6, 1e-6])
    for row, side in ((0, "x"), (0, "y"), (5_000, "x"), (5_000, "y")):
        yield f"an absurd {side} in row {row:,}", *wild_row(row, side)


if __name__ == "__main__":
    n_twins = 10**7 if "--full" in sys.argv else 10**6
    print_table(["trial", "error", "error without it"], trials(10**6, n_twins))
