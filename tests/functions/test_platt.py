import numpy as np
import pytest

import streamllm as sl
from tests.functions.twin import uniform
from tests.models import decision, normalized


def drawn(scores, alpha, beta):
    return np.random.default_rng(1).random(len(scores)) < 1 / (1 + np.exp(alpha * scores + beta))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_it_recovers_the_sigmoid_at_any_scale(scale, shift):
    scores = 3 * uniform(50_000)
    alpha, beta = sl.fit_platt(scale * scores + shift, np.where(drawn(scores, -2, 0.5), 1, -1))
    assert (alpha * scale, beta + alpha * shift) == pytest.approx((-2, 0.5), abs=0.05)


def test_separable_classes_get_laplaces_probabilities():
    alpha, beta = sl.fit_platt([-1] * 8 + [1] * 3, [0] * 8 + [1] * 3)
    assert 1 / (1 + np.exp([beta - alpha, beta + alpha])) == pytest.approx([1 / 10, 4 / 5])


def test_equal_scores_get_the_base_rate():
    alpha, beta = sl.fit_platt(np.full(1000, 7.0), np.arange(1000) < 250)
    assert (alpha, 1 / (1 + np.exp(beta))) == pytest.approx((0, 0.25), abs=1e-3)


def test_fit_reads_the_functions_own_labels():
    f, X = decision(), uniform(20_000, 3)
    y = np.where(drawn(f(X), -3, 0.5), "contact", "free")
    p = sl.ProbabilisticDecisionFunction.fit(f, X, y)
    assert (p.alpha, p.beta) == pytest.approx((-3, 0.5), abs=0.15)
    assert p.labels == ("free", "contact")
    unlabelled = sl.DecisionFunction(f.alpha, f.b, f.kernel, f.basis_vectors)
    q = sl.ProbabilisticFunction.fit(unlabelled, X, np.where(y == "contact", 7, 2))
    assert (q.alpha, q.beta, q.labels) == (p.alpha, p.beta, (2, 7))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sl.fit_platt([1, 2], [1, 1]), "needs both"),
        (lambda: sl.fit_platt([1, 2], [1]), "each score needs one label"),
        (lambda: sl.fit_platt([1, np.nan], [1, -1]), r"scores\[1\] is nan"),
        (lambda: sl.fit_platt([1, 2, 3], [0, 1, 2]), "only two"),
        (
            lambda: sl.ProbabilisticFunction.fit(normalized(decision()), np.eye(3), [0] * 3),
            "holds 0",
        ),
    ],
)
def test_bad_data_is_explained(call, message):
    with pytest.raises(sl.SampleError, match=message):
        call()
