import numpy as np
import pytest
from numpy.testing import assert_array_equal
from river import checks
from sklearn.utils.estimator_checks import check_estimator

import streamllm as sl
from streamllm.interop import RiverRegressor, SklearnRegressor
from tests.models import stream


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass():
    results = check_estimator(SklearnRegressor())
    assert sum(result["status"] == "passed" for result in results) > 40


def test_partial_fit_is_the_same_model():
    (X, Y), model = stream(300, 2), sl.AdaptiveLLM(3, 2)
    model.train(X, Y)
    regressor = SklearnRegressor().partial_fit(X[:100], Y[:100]).partial_fit(X[100:], Y[100:])
    assert_array_equal(regressor.predict(X, return_std=True), (model.apply(X), model.std(X)))


def test_rivers_checks_pass():
    skipped = RiverRegressor()._unit_test_skips()
    assert skipped < {check.__name__ for check in checks.yield_checks(RiverRegressor())}
    checks.check_estimator(RiverRegressor())


def test_river_predicts_as_the_model_does_and_names_a_changed_feature():
    (X, Y), regressor, predictions = stream(100, 1), RiverRegressor(), []
    for x, (y,) in zip(X, Y, strict=True):
        features = dict(zip("abc", x, strict=True))
        predictions.append(regressor.predict_one(features))
        regressor.learn_one(features, y)
    assert_array_equal(np.c_[predictions], sl.AdaptiveLLM(3, 1).replay(X, Y))
    with pytest.raises(sl.SampleError, match=r"\['c', 'd'\]"):
        regressor.predict_one({"a": 1, "b": 2, "d": 3})


def test_both_pass_the_options_of_a_loop_to_the_model():
    options = {"dt": 0.01, "disturbance_time": 0.1, "learn_within": 5.0}
    river = RiverRegressor(**options).clone()
    river.learn_one({"a": 1.0}, 2.0)
    for model in (river.model, SklearnRegressor(**options).fit(*stream(50, 2)).model_):
        assert {name: getattr(model, name) for name in options} == options
