"""Compiled loops as a user writes them. `out` holds one result, as it does in a controller."""

import numba

from bench.timing import now
from streamllm import compiled


@numba.njit
def apply_all(state, X, out):
    for t in range(len(X)):
        compiled.apply(state, X[t], out)


@numba.njit
def train_all(state, X, Y):
    for t in range(len(X)):
        compiled.train(state, X[t], Y[t])


@numba.njit
def mean_applying(state, X, out):
    start = now()
    apply_all(state, X, out)
    return (now() - start) * 1e-9 / len(X)


@numba.njit
def mean_stepping(state, X, Y, out):
    start = now()
    for t in range(len(X)):
        compiled.step(state, X[t], Y[t], out)
    return (now() - start) * 1e-9 / len(X)


@numba.njit
def time_applying(state, X, out, seconds):
    for t in range(len(seconds)):
        x = X[t % len(X)]
        start = now()
        compiled.apply(state, x, out)
        seconds[t] = (now() - start) * 1e-9


@numba.njit
def time_stepping(state, X, Y, out, seconds):
    for t in range(len(X)):
        start = now()
        compiled.step(state, X[t], Y[t], out)
        seconds[t] = (now() - start) * 1e-9
