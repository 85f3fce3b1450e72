"""Platt's fit of a sigmoid to a classifier's scores."""

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled.protocol import Floats
from streamllm.errors import SampleError


def fit_platt(scores: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """The likeliest (alpha, beta) for P(y > 0) = 1 / (1 + exp(alpha score + beta)).

    As in Platt's paper, the targets are moved in from 0 and 1 by Laplace's rule, so that the fit
    stays finite for separable classes.
    """
    scores, y = checks.floats("scores", scores, SampleError), checks.floats("y", y, SampleError)
    if scores.ndim != 1 or y.shape != scores.shape:
        raise SampleError(
            f"there are scores of shape {scores.shape} and y of shape {y.shape}, "
            "but each score needs one label"
        )
    checks.require_finite("scores", scores, SampleError)
    checks.require_finite("y", y, SampleError)
    if len(values := np.unique(y)) > 2:
        raise SampleError(f"y has {len(values)} different values, but may have only two")
    n_positive, n_negative = np.sum(y > 0), np.sum(y <= 0)
    if not n_positive or not n_negative:
        raise SampleError(
            f"y has {n_positive} positive and {n_negative} other samples, but the fit needs both"
        )
    targets = np.where(y > 0, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    center = np.median(scores)
    spread = np.abs(scores - center).mean() or 1.0
    slope, offset = newton(np.c_[(scores - center) / spread, np.ones(len(y))], targets)
    return float(slope / spread), float(offset - slope * center / spread)


def newton(design: Floats, targets: Floats) -> Floats:
    """Minimise the cross-entropy of 1 / (1 + exp(design @ p)), halving steps that overshoot."""

    def loss(parameters: Floats) -> float:
        t = design @ parameters
        return float(np.sum(np.logaddexp(0, t) - (1 - targets) * t))

    parameters = np.zeros(2)
    for _ in range(100):
        p = np.exp(-np.logaddexp(0, design @ parameters))
        step = np.linalg.lstsq(design.T * (p * (1 - p)) @ design, design.T @ (p - targets))[0]
        current = loss(parameters)
        while loss(parameters + step) > current:
            step /= 2
        parameters += step
        if np.abs(step).max() < 1e-10:
            break
    return parameters
