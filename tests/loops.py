"""Loops as a user writes them, with the fastmath that must not leak into our routines."""

import numba

from streamllm import compiled

# Cached as a user would. Our routines' version is in each state's type, so edits outdate these.
loop = numba.njit(fastmath=True, nogil=True, cache=True)


@loop
def apply_rows(state, X, out):
    for t in range(len(X)):
        status = compiled.apply(state, X[t], out[t])
        if status != compiled.Status.OK:
            return status
    return 0


@loop
def train_rows(state, X, Y):
    for t in range(len(X)):
        status = compiled.train(state, X[t], Y[t])
        if status:
            return status
    return 0


@loop
def read_disturbance(state, out):
    return compiled.disturbance(state, out)


@loop
def copy_often(state, other, times):
    for _ in range(times):
        status = compiled.copy_to(state, other)
        if status:
            return status
    return 0


@loop
def step_rows(state, X, Y, out):
    for t in range(len(X)):
        status = compiled.step(state, X[t], Y[t], out[t])
        if status:
            return status
    return 0
