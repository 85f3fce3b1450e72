"""Recovery from a payload, beside RLS and I-SSGPR with forgetting: python -m bench.drift

The simulated arm of bench/arm.py picks up 1 kg after 8,000 samples. It follows a repeating path,
a path that never repeats, or the latter's rows in random order. Labels come at once, or 99 rows
late. A twin of each learner carries the payload from the start, and the excess error is the
difference between the two, as a share of the payload's whole effect. Means of two arms.

steady    MSE / var(y) over the 2,000 samples before the change
recovery  the samples, from the first label after the change, until the mean excess of the next 20
          is under a tenth; at most 3,000
lost      the excess summed over those 3,000 samples

Each peer gets standardised data and, with hindsight, the setting that has the least loss among
those within 10% of our steady error. If none is, it gets the one with the least steady error.
"""

from itertools import product

import numba
import numpy as np

import streamllm as sl
from bench import arm
from bench.timing import print_table

BEFORE, AFTER, LATE = 8_000, 3_000, 99
FORGETTING = (0.8, 0.9, 0.97, 0.99, 0.997, 0.999, 0.9997)
PATHS = ("repeating", "never repeating", "random order")


@numba.njit(fastmath=True, cache=True)
def forgetful_rls(features, y, forgetting):
    """Predictions with labels at once, and late. Wind-up stops short of overflow."""
    n = features.shape[1]
    covariance, weights, gain = 30.0 * np.eye(n), np.zeros((y.shape[1], n)), np.zeros(n)
    predictions = np.zeros((2, *y.shape))
    for t, phi in enumerate(features):
        for k in range(len(weights)):
            predictions[0, t, k] = (weights[k] * phi).sum()
            if t + LATE < len(y):
                predictions[1, t + LATE, k] = (weights[k] * features[t + LATE]).sum()
        for i in range(n):
            total = 0.0
            for j in range(n):
                total += covariance[i, j] * features[t, j]
            gain[i] = total
        inverse = 1.0 / (forgetting + (gain * phi).sum())
        growth = 1.0 / forgetting if np.trace(covariance) < 1e6 * n else 1.0
        gain *= np.sqrt(inverse)
        for i in range(n):
            for j in range(n):
                covariance[i, j] = (covariance[i, j] - gain[i] * gain[j]) * growth
        for k in range(len(weights)):
            weights[k] += (y[t, k] - predictions[0, t, k]) * np.sqrt(inverse) * gain
    return predictions


def stream(path, seed):
    """Standardised inputs, and labels beside those of the twin; and the payload's effect."""
    x = arm.motion(BEFORE + LATE + AFTER, seed, repeats=path == "repeating")
    x = np.random.default_rng(seed).permutation(x) if path == "random order" else x
    (X, Y), (_, twin) = (arm.record(x, np.arange(len(x)) >= t, seed) for t in (BEFORE, 0))
    labels = (np.array([Y, twin]) - Y.mean(0)) / Y.std(0)
    return (X - X.mean(0)) / X.std(0), labels, ((labels[0] - labels[1])[:BEFORE] ** 2).mean()


def ours(X, Y):
    return np.array([sl.AdaptiveLLM(18, 6).replay(X, Y, delay) for delay in (0, LATE)])


def rls(X, Y, forgetting):
    return forgetful_rls(np.c_[X, np.ones(len(X))] / np.sqrt(X.shape[1]), Y, forgetting)


def issgpr(X, Y, forgetting):
    """200 random features, with the length scales of positions five times shorter."""
    lengths = np.repeat([4.0, 20.0, 20.0], arm.N_JOINTS)
    phase = X / lengths @ np.random.default_rng(0).normal(size=(X.shape[1], 100))
    return forgetful_rls(np.c_[np.cos(phase), np.sin(phase)] / 10.0, Y, forgetting)


def judge(learner, streams, *settings):
    """(steady, recovery, lost) with labels at once, and late."""
    runs = [[(learner(X, Y, *settings) - Y) ** 2 for Y in labels] for X, labels, _ in streams]
    effect, results = np.mean([effect for *_, effect in streams]), []
    for error, twin, delay in zip(*np.mean(runs, (0, 4)), (0, LATE), strict=True):
        excess = (error - twin)[BEFORE + delay :][:AFTER] / effect
        recovered = np.flatnonzero(np.convolve(excess, np.full(20, 0.05), "valid") < 0.1)
        recovery = int(recovered.min(initial=AFTER))
        results.append((error[BEFORE - 2000 : BEFORE].mean(), recovery, excess.sum()))
    return results


def tuned(results, our_steady):
    fair = [result for result in results if result[0] <= 1.1 * our_steady]
    return min(fair, key=lambda result: result[2]) if fair else min(results)


def rows(path):
    streams = [stream(path, seed) for seed in range(2)]
    mine = judge(ours, streams)
    peers = {"RLS": rls, "I-SSGPR": issgpr}
    tried = {name: [judge(peer, streams, f) for f in FORGETTING] for name, peer in peers.items()}
    for (late, labels), name in product(enumerate(("at once", "late")), ("AdaptiveLLM", *peers)):
        theirs = [results[late] for results in tried.get(name, [mine])]
        yield path, labels, name, *tuned(theirs, mine[late][0])


if __name__ == "__main__":
    header = ["path", "labels", "learner", "steady", "recovery", "lost"]
    print_table(header, (row for path in PATHS for row in rows(path)))
