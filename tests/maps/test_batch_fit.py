import numpy as np
import pytest
from numpy.testing import assert_allclose

import streamllm as sl


def test_kmeans_finds_clusters_and_their_widths_in_any_units():
    rng, scale = np.random.default_rng(0), np.array([1e-3, 1e4])
    centers = np.array([[0, 0], [10, 0], [20, 10]])
    X = (np.repeat(centers, 500, 0) + rng.normal(0, 0.5, (1500, 2))) * scale + [0, 1e9]
    model = sl.LLM(2, 1)
    model.init_kmeans(X, 3)
    units = sorted(model.units, key=lambda unit: unit.center[0])
    assert_allclose([(unit.center - [0, 1e9]) / scale for unit in units], centers, atol=0.1)
    assert_allclose([unit.variance / scale**2 for unit in units], 0.25, rtol=0.25)


def test_em_separates_crossing_clouds_that_kmeans_cannot():
    rng = np.random.default_rng(0)
    along, across = rng.normal(0, 1, (2, 1000)), rng.normal(0, 0.05, (2, 1000))
    X = np.r_[np.c_[along[0], along[0] + across[0]], np.c_[along[1], across[1] - along[1]]]
    model = sl.LLM(2, 1, covariance="full").fit(X, X[:, 0], n_units=2, iterations=100)
    assert_allclose(sorted(unit.covariance[0, 1] for unit in model.units), [-2, 2], atol=0.3)


@pytest.mark.parametrize(
    ("options", "bound"), [({}, 0.002), ({"covariance": "full"}, 0.002), ({"softmax": False}, 0.05)]
)
def test_fit_generalises(options, bound):
    X = np.random.default_rng(0).uniform(-2, 2, (3000, 2))
    Y = np.c_[np.sin(X[:, 0]) * X[:, 1], 100 * X[:, 0] ** 2]
    X = np.c_[X, np.full(len(X), 9.81)]
    model = sl.LLM(3, 2, **options).fit(X[:2000], Y[:2000], n_units=30)
    assert ((model.error(X[2000:], Y[2000:]) ** 2).mean(0) / Y.var(0) < bound).all()


def test_too_little_data_is_refused_and_the_model_kept():
    model = sl.LLM(1, 1, 4, [(0, 1)])
    before = sl.dumps(model)
    with pytest.raises(sl.SettingError, match="only 3 rows"):
        model.fit(np.arange(3.0)[:, None], np.zeros(3))
    with pytest.raises(sl.SettingError, match="only 2 rows are different"):
        model.init_kmeans([[0], [1]] * 9)
    assert sl.dumps(model) == before
