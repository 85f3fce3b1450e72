"""The function objects and their online trainers, beside dlib and scikit-learn.

Compiled: a user's @njit loop over up to 1,000 samples, and dlib's C++ over the same, with the
same object read from a file. Their values are checked to agree. Each figure is the best of the
passes, which take turns. The trainers go round 400 samples of a random walk, and the first pass,
which fills their budget, is not counted. dlib uses the system's BLAS, which matters for them. The
tails come from timing 10,000 single steps, of a new trainer, and include reading the clock. For
"own p99.9", each step counts with its shortest time in three identical runs, which leaves out the
interrupts and keeps every growth and replacement.

From Python: one call for each sample. dlib's wheel gets its own vector type, made beforehand.
"""

import numpy as np

import streamllm as sl
from bench import dlib_peer
from bench.loops import apply_all, time_applying, time_stepping, train_all
from bench.timing import best_seconds, print_table, tails

SIZES = ((4, 50), (21, 500), (64, 2000))  # inputs, basis vectors
TRAINER_SIZES = ((4, 50), (21, 100), (64, 256))
ROWS, TRAINING_ROWS, STEPS = 1000, 400, 10_000


def samples(n_rows, n_inputs, seed=0):
    return np.random.default_rng(seed).uniform(size=(n_rows, n_inputs))


def function_objects(n_inputs, n_basis):
    """Makers of every object at one size. There is a class, or an output, for ten basis vectors."""
    basis, n_outputs = samples(n_basis, n_inputs, seed=1), n_basis // 10
    weights, rbf = samples(n_outputs, n_basis, seed=2) - 0.5, sl.kernels.RadialBasis(2 / n_inputs)

    def decision(kernel=rbf):
        return sl.DecisionFunction(weights[0], 0.1, kernel, basis)

    return {
        "Decision, radial basis": decision,
        "Decision, linear": lambda: decision(sl.kernels.Linear()),
        "Decision, polynomial": lambda: decision(sl.kernels.Polynomial(1 / n_inputs, 1, 3)),
        "Decision, sigmoid": lambda: decision(sl.kernels.Sigmoid(1 / n_inputs)),
        "Decision, histogram": lambda: decision(sl.kernels.HistogramIntersection()),
        "Probabilistic": lambda: sl.ProbabilisticFunction(-2, 0.1, decision()),
        "ProbabilisticDecision": lambda: sl.ProbabilisticDecisionFunction(-2, 0.1, decision()),
        "Distance": lambda: sl.DistanceFunction(weights[0], rbf, basis),
        "Normalized": lambda: sl.NormalizedFunction(sl.VectorNormalizer.fit(basis), decision()),
        "Projection": lambda: sl.ProjectionFunction(weights, rbf, basis),
        "Multiclass": lambda: sl.MulticlassLinearDecisionFunction(
            basis[:n_outputs] - 0.5, weights[:, 0], range(n_outputs)
        ),
    }


def trainers(n_inputs, budget):
    """Makers of both trainers, with a kernel narrow enough for `walk` to fill the budget."""
    rbf = sl.kernels.RadialBasis(8 / n_inputs)
    return {
        "KernelRLS": lambda: sl.KernelRLS(n_inputs, rbf, budget),
        "KernelCentroid": lambda: sl.KernelCentroid(n_inputs, rbf, budget),
    }


def walk(n_rows, n_inputs):
    """Inputs from 0 to 1 that move as joints do, and a smooth label."""
    steps = np.random.default_rng(3).normal(0, 0.1, (n_rows, n_inputs))
    X = (1 + np.sin(steps.cumsum(0))) / 2
    return X, np.sin(4 * X.mean(1, keepdims=True))


def sklearn_model(n_inputs, n_basis):
    """A fitted SVR in which every one of `n_basis` rows is a support vector."""
    from sklearn.svm import SVR

    labels = samples(n_basis, 1, seed=2)[:, 0]
    return SVR(gamma=2 / n_inputs, epsilon=0).fit(samples(n_basis, n_inputs, seed=1), labels)


def calls(function, rows):
    def work():
        for row in rows:
            function(row)

    return work


def figures(ours, theirs, time_steps):
    runs = np.empty((3, STEPS))
    for seconds in runs:
        time_steps(seconds)
    median, tail, _ = tails(runs.min(0))
    own = f"{tail / median:.1f}x"
    return [ours * 1e6, theirs * 1e6, f"{theirs / ours:.1f}x", *tails(runs[-1]), own]


def compare_applying(function, n_rows):
    X, out = samples(n_rows, function.n_inputs), np.empty(function.n_outputs)
    peer = dlib_peer.cpp_apply(function, X)
    ours, theirs = best_seconds(lambda: apply_all(function.state, X, out), peer, repeats=9) / n_rows
    np.testing.assert_allclose(function.apply(X)[:, 0], peer(), rtol=1e-9, atol=1e-9)
    return figures(ours, theirs, lambda seconds: time_applying(function.state, X, out, seconds))


def compare_training(new):
    learner = new()
    X, Y = walk(STEPS, learner.n_inputs)
    Y = Y[:, : learner.n_labels].copy()
    x, y = X[:TRAINING_ROWS], Y[:TRAINING_ROWS]
    peer = dlib_peer.cpp_train(learner, x, y if learner.n_labels else None)
    ours, theirs = best_seconds(lambda: train_all(learner.state, x, y), peer, repeats=3) / len(x)
    assert learner.n_units == peer()[-1] == learner.max_basis
    out = np.empty(1)
    return figures(ours, theirs, lambda seconds: time_stepping(new().state, X, Y, out, seconds))


def compiled_rows():
    for name in function_objects(*SIZES[0]):
        for size in SIZES:
            function = function_objects(*size)[name]()
            yield [name, *size, *compare_applying(function, ROWS // (1 + size[1] // 500))]
    for name in trainers(*TRAINER_SIZES[0]):
        for size in TRAINER_SIZES:
            yield [name, *size, *compare_training(trainers(*size)[name])]


def python_rows():
    import dlib

    for size in SIZES:
        svr, X = sklearn_model(*size), samples(300, size[0])
        f, rows, out = sl.interop.from_sklearn(svr), list(X), np.empty(1)

        def with_out(apply=f.apply, rows=rows, out=out):
            for row in rows:
                apply(row, out)

        times = best_seconds(
            lambda f=f, X=X, out=out: apply_all(f.state, X, out),
            with_out,
            calls(f, rows),
            calls(dlib_peer.wheel_copy(f), [dlib.vector(row.tolist()) for row in rows]),
            calls(svr.predict, list(X[:, None])),
        )
        ratios = [f"{peer / times[2]:.1f}x" for peer in times[3:]]
        yield [*size, *(times * 1e6 / len(X)), *ratios]


if __name__ == "__main__":
    if dlib_peer.library():
        header = ["Object", "Inputs", "Basis", "Compiled, us", "dlib C++", "Speed-up"]
        header += ["Median", "p99.9", "Max", "Own p99.9 / median"]
        print_table(header, compiled_rows())
    header = ["Inputs", "Basis", "Compiled, us", "apply(x, out)", "f(x)", "dlib wheel"]
    print_table([*header, "scikit-learn", "Over the wheel", "Over scikit-learn"], python_rows())
