"""Recovery from a payload, beside RLS and I-SSGPR with forgetting: python -m bench.drift

The simulated arm of bench/arm.py picks up 1 kg after 8,000 samples. It follows a repeating path,
a path that never repeats, or the latter's rows in random order. Labels come at once, or 99 rows
late, from good sensors or with noise of 30% of their deviation on top. A twin of each learner
carries the payload from the start, and the excess error is the difference between the two, as a
share of the payload's whole effect. Means of four arms.

steady    MSE / var(y) over the 2,000 samples before the change
recovery  the samples, from the first label after the change, until the mean excess of the next 100
          stays under a tenth; at most 3,000
lost      the excess summed over those 3,000 samples: the samples' worth of not having learned

Each peer gets standardised data and, with hindsight, the least recovery and the least loss of all
its settings within 10% of our steady error. If none is, it gets the one that comes closest.
"""

from itertools import product

import numba
import numpy as np

import streamllm as sl
from bench import arm
from bench.timing import print_table

BEFORE, AFTER, LATE = 8_000, 3_000, 99
FORGETTING = (0.8, 0.9, 0.97, 0.99, 0.997, 0.999, 0.9997)
LENGTHS = (2.0, 4.0)
NOISES = (0.0, 0.3)
N_ARMS, WINDOW = 4, 100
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


def stream(path, seed, noise=0.0):
    """Standardised inputs, and labels beside those of the twin; and the payload's effect."""
    x = arm.motion(BEFORE + LATE + AFTER, seed, repeats=path == "repeating")
    x = np.random.default_rng(seed).permutation(x) if path == "random order" else x
    (X, Y), (_, twin) = (arm.record(x, np.arange(len(x)) >= t, seed) for t in (BEFORE, 0))
    labels = (np.array([Y, twin]) - Y.mean(0)) / Y.std(0)
    labels += np.random.default_rng([seed, 1]).normal(0, noise, Y.shape)
    return (X - X.mean(0)) / X.std(0), labels, ((labels[0] - labels[1])[:BEFORE] ** 2).mean()


def ours(X, Y):
    return np.array([sl.AdaptiveLLM(18, 6).replay(X, Y, delay) for delay in (0, LATE)])


def rls(X, Y, forgetting):
    return forgetful_rls(np.c_[X, np.ones(len(X))] / np.sqrt(X.shape[1]), Y, forgetting)


def issgpr(X, Y, forgetting, length):
    """200 random features, with the length scales of positions five times shorter."""
    lengths = length * np.repeat([1.0, 5.0, 5.0], arm.N_JOINTS)
    phase = X / lengths @ np.random.default_rng(0).normal(size=(X.shape[1], 100))
    return forgetful_rls(np.c_[np.cos(phase), np.sin(phase)] / 10.0, Y, forgetting)


def judge(learner, streams, *settings):
    """(steady, recovery, lost) with labels at once, and late."""
    runs = [[(learner(X, Y, *settings) - Y) ** 2 for Y in labels] for X, labels, _ in streams]
    effect, results = np.mean([effect for *_, effect in streams]), []
    for error, twin, delay in zip(*np.mean(runs, (0, 4)), (0, LATE), strict=True):
        excess = (error - twin)[BEFORE + delay :][:AFTER] / effect
        behind = np.convolve(excess, np.ones(WINDOW))[WINDOW - 1 :] > 0.1 * WINDOW
        recovery = int(np.flatnonzero(behind).max(initial=-1)) + 1
        results.append((error[BEFORE - 2000 : BEFORE].mean(), recovery, excess.sum()))
    return results


def tuned(results, our_steady):
    """(steady, recovery, lost) of a peer, and whether it has a setting with our steady error."""
    fair = [result for result in results if result[0] <= 1.1 * our_steady]
    if not fair:
        return min(results), False
    steady, recovery, lost = zip(*fair, strict=True)
    return (steady[np.argmin(lost)], min(recovery), min(lost)), True


def cell(result, matched=False):
    text = "{:.3g} / {} / {:.0f}".format(*result)
    return f"**{text}**" if matched else text


def rows(noise, path):
    streams = [stream(path, seed, noise) for seed in range(N_ARMS)]
    mine = judge(ours, streams)
    peers = (
        [judge(rls, streams, forgetting) for forgetting in FORGETTING],
        [judge(issgpr, streams, *setting) for setting in product(FORGETTING, LENGTHS)],
    )
    for late, labels in enumerate(("at once", "late")):
        best = [tuned([results[late] for results in peer], mine[late][0]) for peer in peers]
        yield f"{noise:.0%}", path, labels, cell(mine[late]), *(cell(*peer) for peer in best)


if __name__ == "__main__":
    header = ["noise", "path", "labels", "AdaptiveLLM", "RLS", "I-SSGPR"]
    print_table(header, (row for case in product(NOISES, PATHS) for row in rows(*case)))
