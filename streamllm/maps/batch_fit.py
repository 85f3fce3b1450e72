"""Fitting an LLM to a whole data set: k-means, EM and weighted least squares.

All three work on standardised inputs and pass over the data in chunks, so that memory does not grow
with rows times units.
"""

from collections.abc import Callable, Iterator

import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.errors import SettingError

Weights = Callable[[slice], Floats]  # for some rows, each row's weight for each unit

KMEANS_ROUNDS = 100
RIDGE = 1e-9


class Data:
    """Inputs x, and z = (x - mean) / scale."""

    def __init__(self, x: Floats, n_units: int) -> None:
        if len(x) < n_units:
            raise SettingError(f"n_units is {n_units}, but there are only {len(x)} rows to fit")
        self.x, self.n_units, self.mean = x, n_units, x.mean(0)
        self.scale = np.where(np.ptp(x, axis=0) > 0, np.maximum(x.std(0), 1e-30), 1.0)
        self.z = (x - self.mean) / self.scale

    def chunks(self) -> Iterator[slice]:
        size = max(1, 2**20 // (self.n_units + (self.z.shape[1] + 1) ** 2))
        return (slice(start, start + size) for start in range(0, len(self.z), size))

    def features(self, rows: slice) -> Floats:
        """(z, 1)"""
        return np.c_[self.z[rows], np.ones(len(self.z[rows]))]

    def moments(self, weights: Weights, targets: Callable[[slice], Floats]) -> Floats:
        """For each unit i, sum_t weight_ti (z_t, 1) target_t^T."""
        total = np.zeros(())
        for rows in self.chunks():
            products = self.features(rows)[:, :, None] * targets(rows)[:, None, :]
            total = total + np.tensordot(weights(rows), products, (0, 0))
        return total


def nearest(data: Data, centers: Floats) -> np.ndarray:
    half_norms = (centers**2).sum(1) / 2
    return np.concatenate([(half_norms - data.z[r] @ centers.T).argmin(1) for r in data.chunks()])


def kmeans(data: Data, rng: np.random.Generator) -> Weights:
    """Lloyd's algorithm from k-means++ seeds. Returns which unit each row belongs to."""
    centers, gaps = np.empty((data.n_units, data.z.shape[1])), np.ones(len(data.z))
    for i in range(data.n_units):
        if not gaps.any():
            raise SettingError(f"n_units is {data.n_units}, but only {i} rows are different")
        centers[i] = data.z[rng.choice(len(gaps), p=gaps / gaps.sum())]
        gaps = np.minimum(gaps if i else np.inf, ((data.z - centers[i]) ** 2).sum(1))
    owners = nearest(data, centers)
    for _ in range(KMEANS_ROUNDS):
        counts = np.bincount(owners, minlength=data.n_units)[:, None]
        sums = np.stack([np.bincount(owners, column, data.n_units) for column in data.z.T], 1)
        np.divide(sums, counts, out=centers, where=counts > 0)
        previous, owners = owners, nearest(data, centers)
        if np.array_equal(previous, owners):
            break
    return lambda rows: (owners[rows, None] == np.arange(data.n_units)).astype(float)


def gaussians(data: Data, weights: Weights) -> tuple[Floats, Floats, Floats]:
    """EM's M step: each unit's weight, centre and covariance, in raw units.

    Each covariance also counts one typical row, so that a unit with few rows keeps a useful width.
    """
    moments = data.moments(weights, data.features)
    mass = np.maximum(moments[:, -1, -1], 1e-9)
    centers = moments[:, -1, :-1] / mass[:, None]
    scatter = moments[:, :-1, :-1] - mass[:, None, None] * centers[:, :, None] * centers[:, None]
    typical = np.maximum(np.diag(scatter.sum(0)) / mass.sum(), 0.01 / data.n_units**2)
    covariances = (scatter + np.diag(typical)) / (mass + 1)[:, None, None]
    return mass, data.mean + centers * data.scale, covariances * np.outer(data.scale, data.scale)


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def corrections(
    data: Data, gates: Weights, centers: Floats
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """A solver that fits each unit's offset and slope to errors, by least squares under its gate.

    Weighting also by the sum of the gates, which is 1 with softmax, makes the total error fall with
    every correction (Jensen's inequality).
    """
    normal = data.moments(lambda rows: (g := gates(rows)) * g.sum(1, keepdims=True), data.features)
    ridge = RIDGE * np.trace(normal, axis1=1, axis2=2) + RIDGE
    normal += ridge[:, None, None] * np.eye(normal.shape[1])

    def solve(errors: Floats) -> tuple[Floats, Floats]:
        solution = np.linalg.solve(normal, data.moments(gates, lambda rows: errors[rows]))
        slopes = solution[:, :-1].transpose(0, 2, 1) / data.scale
        return solution[:, -1] + np.einsum("ikj,ij->ik", slopes, centers - data.mean), slopes

    return solve
