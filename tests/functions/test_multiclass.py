import enum

import msgpack
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm import MulticlassLinearDecisionFunction as Multiclass
from streamllm import compiled
from tests.functions.twin import RBF, uniform

F = Multiclass(uniform(4, 6), uniform(4, seed=1) / 4, ["free", "push", "hit", "jam"])
SMALL = st.integers(-2, 2)  # exact, with many ties


@given(st.data(), st.integers(1, 27))
def test_the_first_best_class_wins(data, n_classes):
    weights, b, X = (
        data.draw(arrays(int, s, elements=SMALL)) for s in ((n_classes, 3), n_classes, (9, 3))
    )
    f, scores = Multiclass(weights, b, range(100, 100 + n_classes)), X @ weights.T - b
    assert (f.labels, f.number_of_classes) == (tuple(range(100, 100 + n_classes)), n_classes)
    assert_array_equal(f(X), 100 + scores.argmax(1))
    assert_array_equal(f.apply(X), np.c_[scores.argmax(1), scores.max(1)])
    assert_array_equal(f.predict(X), (f(X), scores.max(1)))
    assert f.predict(X[0]) == (f(X[0]), scores[0].max()) == (f(X)[0], scores[0].max())


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b\0"],
        [1, "1"],
        [None, 2.5],
        [(1, (2, 3)), (4,)],
        [True, False],
        [-1, 2**63],
        [b"", 0],
    ],
    ids=repr,
)
def test_any_labels_come_back_as_they_were(labels):
    f = sl.loads(sl.dumps(Multiclass(np.eye(2), [0, 0], labels)))
    assert repr([f([1, 0]), f([0, 1])]) == repr(f(np.eye(2)).tolist()) == repr(labels)
    assert msgpack.packb(f.describe(f.apply([0, 2]))) == msgpack.packb(
        {"label": labels[1], "score": 2.0}
    )


def test_objects_can_be_labels_but_not_in_a_snapshot():
    Mode = enum.Enum("Mode", "FREE CONTACT")
    f = Multiclass(np.eye(2), [0, 0], Mode)
    assert f([0, 1]) is Mode.CONTACT
    with pytest.raises(sl.SnapshotError, match="FREE"):
        sl.dumps(f)


def test_sparse_samples_give_the_dense_answer(monkeypatch):
    monkeypatch.setattr("streamllm.functions.sparse.DENSE_VALUES", 6 * 7)
    X = uniform(30, 6) * (uniform(30, 6, seed=1) > 0)
    rows = [{j: x[j] for j in np.flatnonzero(x)} for x in X]
    assert [F.predict(row) for row in rows] == [F.predict(x) for x in X]
    assert_array_equal(F.apply(rows), F.apply(X))
    assert F.predict({10**9: 1.0}) == F.predict({}) == F.predict(np.zeros(6))
    sparse = pytest.importorskip("scipy.sparse")
    for kind in (sparse.csr_matrix, sparse.coo_array):
        assert_array_equal(F(kind(X)), F(X))


def test_other_objects_take_sparse_samples_within_their_width():
    X = uniform(30, 6) * (uniform(30, 6, seed=1) > 0)
    rows = [{j: x[j] for j in np.flatnonzero(x)} for x in X]
    scaled = sl.NormalizedFunction(sl.VectorNormalizer.fit(X), F)
    for f in (scaled, sl.DecisionFunction(X[:, 0], 0, RBF, X)):
        assert_array_equal(f(rows), f(X))
        assert f(rows[0]) == f(X[0])
        with pytest.raises(sl.SampleError, match="from 0 to 5"):
            f({6: 1.0})


@numba.njit(fastmath=True)
def sparse_step(state, indices, values, out):
    return compiled.apply_sparse(state, indices, values, out)


@pytest.mark.parametrize("dtype", [np.int32, np.uint64])
def test_a_compiled_loop_gets_the_dense_bits_from_a_sparse_sample(dtype):
    f, out = Multiclass(uniform(19, 6), uniform(19, seed=1), range(19)), np.empty(2)
    for x in uniform(30, 9) * (uniform(30, 9, seed=1) > 0):
        assert sparse_step(f.state, np.flatnonzero(x).astype(dtype), x[x != 0], out) == 0
        assert_array_equal(out, f.apply(x[:6]))


@pytest.mark.parametrize(
    ("f", "indices", "values", "status"),
    [
        (F, [-1], [1.0], sl.Status.WRONG_SIZE),
        (F, [0, 1], [1.0], sl.Status.WRONG_SIZE),
        (F, [0, 99], [1.0, np.nan], sl.Status.NOT_FINITE),
        (Multiclass(), [0], [1.0], sl.Status.NOT_INITIALIZED),
    ],
)
def test_a_compiled_loop_refuses_a_bad_sparse_sample(f, indices, values, status):
    out = np.zeros(2)
    assert sparse_step(f.state, np.array(indices, np.int32), np.array(values), out) == status
    assert not out.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F({-1: 1.0}), "whole numbers from 0"),
        (lambda: F({"q": 1.0}), "whole numbers from 0"),
        (lambda: F({9: np.nan}), r"x\[9\] is nan"),
        (lambda: F([{0: 1.0}, {0: "1"}]), "only real numbers"),
        (lambda: F([1.0, 2.0]), r"takes \(6,\)"),
        (lambda: Multiclass(np.eye(2), [0], "ab"), "2 rows of weights and 1 values of b"),
        (lambda: Multiclass(np.eye(2), [0, 0], "abc"), "3 labels"),
        (lambda: Multiclass(np.empty((0, 2)), [], []), "no rows"),
        (lambda: Multiclass(np.eye(2), [0, 0], {1, 2}), "in order"),
        (lambda: Multiclass(np.eye(2), [0, 0], [{}, {}]), "immutable"),
    ],
)
def test_a_broken_requirement_is_explained(call, message):
    with pytest.raises(sl.StreamllmError, match=message):
        call()
