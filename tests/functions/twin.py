"""The kernels in plain NumPy, and data to try them on."""

import numpy as np

from streamllm import kernels

RBF = kernels.RadialBasis(0.8)


def gram(kernel, A, B):
    A, B = np.atleast_2d(A)[:, None], np.atleast_2d(B)
    dot = (A * B).sum(-1)
    match kernel:
        case kernels.Linear():
            return dot
        case kernels.RadialBasis(gamma):
            return np.exp(-gamma * ((A - B) ** 2).sum(-1))
        case kernels.Polynomial(gamma, coef, degree):
            return (gamma * dot + coef) ** degree
        case kernels.Sigmoid(gamma, coef):
            return np.tanh(gamma * dot + coef)
        case kernels.HistogramIntersection():
            return np.minimum(A, B).sum(-1)
        case kernels.Offset(inner, offset):
            return gram(inner, A[:, 0], B) + offset


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def has_denormals(state):
    fields = state.fields() | state.factor.fields()
    arrays = [value for value in fields.values() if isinstance(value, np.ndarray)]
    return any(((array != 0) & (abs(array) < np.finfo(float).tiny)).any() for array in arrays)
