"""Prints the allocations of each model's compiled loops over 3 steps, and over 20,000."""

import copy

import numpy as np
from numba.core.runtime import rtsys

from tests.loops import apply_rows, copy_often, step_rows, train_rows
from tests.models import MODELS, stream


def allocations(model, n_steps):
    """The inputs drift far, so that a learner grows to its capacity and then replaces units."""
    X, Y = stream(n_steps, getattr(model, "n_labels", 0))
    X += np.linspace(0, 50, n_steps)[:, None] * np.sin(np.arange(n_steps) / 200)[:, None]
    out = np.empty((n_steps, model.n_outputs))
    twin = copy.deepcopy(model)
    before = rtsys.get_allocation_stats().alloc
    assert apply_rows(model.state, X, out) == 0
    if hasattr(model, "train"):
        assert train_rows(model.state, X, Y) == step_rows(model.state, X, Y, out) == 0
        assert copy_often(model.state, twin.state, n_steps // 100) == 0
    return rtsys.get_allocation_stats().alloc - before


if __name__ == "__main__":
    for name, new in MODELS.items():
        model = new()
        apply_rows(model.state, np.zeros((0, 3)), np.zeros((0, 1)))  # starts Numba's runtime
        print(name, allocations(model, 3), allocations(model, 20_000))
