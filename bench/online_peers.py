"""Online regressors from PyPI, each as a function of no arguments per row: predict, then learn.

Rows are converted to each library's own form beforehand. Most handle one output, so those get one
model for each. Settings are the defaults, except where a comment says otherwise.
"""

import numpy as np


def by_output(models, rows, Y, step):
    def run(t):
        for model, y in zip(models, labels[t], strict=True):
            step(model, rows[t], y)

    labels = Y.tolist()
    return run


def river_step(model, x, y):
    model.predict_one(x)
    model.learn_one(x, y)


def river_tree(X, Y, n_units):
    from river.tree import HoeffdingTreeRegressor

    rows = [dict(enumerate(x)) for x in X.tolist()]
    return by_output([HoeffdingTreeRegressor() for _ in Y.T], rows, Y, river_step)


def river_linear(X, Y, n_units):
    from river.linear_model import LinearRegression

    rows = [dict(enumerate(x)) for x in X.tolist()]
    return by_output([LinearRegression() for _ in Y.T], rows, Y, river_step)


def vowpal_wabbit(X, Y, n_units):
    from vowpalwabbit import Workspace

    models = [Workspace(quiet=True) for _ in Y.T]
    texts = [" ".join(f"{j}:{value}" for j, value in enumerate(x)) for x in X]
    examples = [
        [model.example(f"{label} | {text}") for model, label in zip(models, y, strict=True)]
        for text, y in zip(texts, Y, strict=True)
    ]

    def run(t):
        for model, example in zip(models, examples[t], strict=True):
            model.learn(example)  # which predicts first
            example.get_simplelabel_prediction()

    return run


def padasip_rls(X, Y, n_units):
    from padasip.filters import FilterRLS

    def step(model, x, y):
        model.predict(x)
        model.adapt(y, x)

    # Its default forgetting factor, 0.1, overflows.
    return by_output([FilterRLS(X.shape[1], mu=0.999, w="zeros") for _ in Y.T], list(X), Y, step)


def sklearn_sgd(X, Y, n_units):
    from sklearn.linear_model import SGDRegressor

    def step(model, x, y):
        model.predict(x)
        model.partial_fit(x, [y])

    models = [SGDRegressor().partial_fit(X[:1], y[:1]) for y in Y.T]
    return by_output(models, list(X[:, None]), Y, step)


def xcsf(X, Y, n_units):
    from xcsf import XCS

    model = XCS(
        x_dim=X.shape[1],
        y_dim=Y.shape[1],
        n_actions=1,
        omp_num_threads=1,
        random_state=1,
        pop_size=n_units,
        max_trials=1,
        prediction={"type": "nlms_linear"},
    )
    rows = list(((X - X.min(0)) / np.ptp(X, axis=0))[:, None])  # it needs inputs from 0 to 1

    def run(t):
        model.predict(rows[t])
        model.fit(rows[t], Y[t : t + 1], shuffle=False, warm_start=True, verbose=False)

    return run


PEERS = {
    "XCSF": xcsf,
    "river Hoeffding tree": river_tree,
    "river linear": river_linear,
    "Vowpal Wabbit linear": vowpal_wabbit,
    "padasip linear RLS": padasip_rls,
    "scikit-learn linear SGD": sklearn_sgd,
}
