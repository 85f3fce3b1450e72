"""The real-time contract, checked on every kind of model."""

import copy
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm.interop import CFunctions
from streamllm.model import Learner
from tests import loops
from tests.models import LEARNERS, MODELS, N_INPUTS, RBF, stream

every_model = pytest.mark.parametrize("new", MODELS.values(), ids=MODELS)
every_learner = pytest.mark.parametrize("new", LEARNERS.values(), ids=LEARNERS)
BAD_VALUES = (np.nan, np.inf, -np.inf, 1e308, -1.1e100)
X = stream(40, 0)[0]


def read_only(array):
    array.flags.writeable = False
    return array


@every_model
def test_every_interface_applies_with_the_same_bits(new):
    model = new()
    before, batch = sl.dumps(model), model.apply(X)
    looped, out = np.empty_like(batch), np.empty(model.n_outputs)
    assert loops.apply_rows(model.state, X, looped) == sl.Status.OK
    assert batch.shape == (len(X), model.n_outputs)
    assert_array_equal(looped, batch)
    assert_array_equal([model.apply(x) for x in X], batch)
    assert_array_equal([model.apply(x, out).copy() for x in X], batch)
    assert_array_equal(model.apply(X, np.empty_like(batch)), batch)
    assert model.apply(X[:0]).shape == (0, model.n_outputs)
    model.apply(X * 1e6)
    assert sl.dumps(model) == before


@every_model
def test_any_kind_of_array_gives_the_float64_answer(new):
    model, whole = new(), np.array([[1.0, 0.0, 2.0], [0.0, 1.0, 1.0]])
    unaligned = np.frombuffer(b"\0" + whole.tobytes(), offset=1).reshape(whole.shape)
    kinds = [whole.tolist(), np.asfortranarray(whole), np.repeat(whole, 2, 1)[:, ::2], unaligned]
    kinds += [read_only(whole.astype(dtype)) for dtype in ("f8", ">f8", "f4", "i8", "u1", "O")]
    for x in kinds:
        assert_array_equal(model.apply(x), model.apply(whole))
        assert_array_equal(model.apply(x[0]), model.apply(whole[0]))


@every_model
def test_results_belong_to_the_caller(new):
    model = new()
    first = model.apply(X[0])
    kept = first.copy()
    model.apply(X[1])
    assert_array_equal(first, kept)
    strided = np.zeros(2 * model.n_outputs)[::2]
    assert model.apply(X[0], strided) is strided
    assert_array_equal(strided, kept)


@every_model
def test_out_may_overlap_x(new):
    model = new()
    for apply in (model.apply, lambda x, out: loops.apply_rows(model.state, x[None], out[None])):
        memory = np.r_[X[0], np.zeros(model.n_outputs)]
        apply(memory[:N_INPUTS], memory[: model.n_outputs])
        assert_array_equal(memory[: model.n_outputs], model.apply(X[0]))


@every_model
def test_a_bad_input_is_refused_and_named(new):
    model = new()
    out = np.full((len(X), model.n_outputs), 7.0)
    for value in BAD_VALUES:
        bad = X.copy()
        bad[5, 2] = value
        with pytest.raises(sl.SampleError, match=r"x\[5, 2\] is"):
            model.apply(bad, out)
        with pytest.raises(ValueError, match=r"x\[2\] is"):
            model.apply(bad[5], out[0])
        assert loops.apply_rows(model.state, bad[5:], out) == sl.Status.NOT_FINITE
    for wrong in (X[0, :2], X.T, X[None], ["1", "2", "3"], [1.0, None, 2.0], X[0] * 1j, None):
        with pytest.raises(sl.SampleError):
            model.apply(wrong)
    with pytest.raises(sl.SampleError, match="masked"):
        model.apply(np.ma.array(X[0], mask=[0, 1, 0]))
    for wrong in (out[0], out[:-1], out.astype(int), read_only(out.copy()), out.tolist()):
        with pytest.raises(sl.SampleError, match="out"):
            model.apply(X, wrong)
    assert loops.apply_rows(model.state, X[:, :2].copy(), out) == sl.Status.WRONG_SIZE
    assert loops.apply_rows(model.state, X, np.c_[out, out]) == sl.Status.WRONG_SIZE
    assert (out == 7.0).all()


@every_model
def test_threads_may_apply_at_once(new):
    model, rows = new(), stream(2000, 0)[0]
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model.apply, [rows] * 8):
            assert_array_equal(result, model.apply(rows))


@every_model
def test_copies_are_equal(new):
    model = new()
    model.bind_names(["q", "qd", "qdd"], None)
    for twin in (
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        sl.loads(sl.dumps(model)),
    ):
        assert type(twin) is type(model)
        assert twin.input_names == ("q", "qd", "qdd")
        assert sl.dumps(twin) == sl.dumps(model)
        assert_array_equal(twin.apply(X), model.apply(X))


@every_learner
def test_every_interface_learns_with_the_same_bits(new):
    reference = new()
    X, Y = stream(300, reference.n_labels)
    expected = reference.replay(X, Y)

    def looped(model):
        out = np.empty_like(expected)
        assert loops.step_rows(model.state, X, Y, out) == sl.Status.OK
        return out

    def separately(model):
        return [(model.apply(x), model.train(x, y))[0] for x, y in zip(X, Y, strict=True)]

    def stepped(model):
        return [model.step(x.tolist(), y.tolist()) for x, y in zip(X, Y, strict=True)]

    for run in (looped, separately, stepped):
        assert_array_equal(run(model := new()), expected)
        assert sl.dumps(model) == sl.dumps(reference)
    for train in (lambda m: m.train(X, Y), lambda m: loops.train_rows(m.state, X, Y)):
        train(model := new())
        assert sl.dumps(model) == sl.dumps(reference)


@every_learner
@pytest.mark.parametrize("delay", [1, 7, 500])
def test_replay_learns_each_row_late(new, delay):
    model, twin = new(), new()
    X, Y = stream(60, model.n_labels)
    for t, predicted in enumerate(model.replay(X, Y, delay)):
        assert_array_equal(predicted, twin.apply(X[t]))
        if t >= delay:
            twin.train(X[t - delay], Y[t - delay])
    assert sl.dumps(model) == sl.dumps(twin)


@every_learner
def test_a_copy_resumes_exactly_and_alone(new):
    model = new()
    X, Y = stream(300, model.n_labels)
    before = sl.dumps(model)
    twins = [copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    twins.append(sl.loads(before))
    results = [twin.replay(X, Y) for twin in twins]
    assert sl.dumps(model) == before
    expected = model.replay(X, Y)
    for twin, result in zip(twins, results, strict=True):
        assert_array_equal(result, expected)
        assert sl.dumps(twin) == sl.dumps(model)


def copy_in_c(model, other):
    c, target = CFunctions(model), CFunctions(other)
    return c.copy_to(c.state, target.state)


def copy_in_a_loop(model, other):
    return loops.copy_often(model.state, other.state, 1)


@every_learner
@pytest.mark.parametrize("copy_to", [Learner.copy_to, copy_in_a_loop, copy_in_c])
def test_copy_to_gives_an_equal_model_that_learns_alone(new, copy_to):
    model, other = new(), new()
    X, Y = stream(300, model.n_labels)
    model.train(X, Y)
    setattr(model, model.rates[0], 0.02)
    before = sl.dumps(model)
    assert not copy_to(model, other)
    assert not copy_to(model, model)
    assert sl.dumps(other) == before
    result = other.replay(-X, Y)
    assert sl.dumps(model) == before
    assert_array_equal(model.replay(-X, Y), result)


@every_learner
def test_copy_to_takes_the_names_along(new):
    model, other = new(), new()
    model.bind_names(["q", "qd", "qdd"], None)
    model.copy_to(other)
    assert sl.dumps(other) == sl.dumps(model)


@every_learner
def test_copy_to_refuses_another_type_size_or_kernel(new):
    model = new()
    others = [make() for make in LEARNERS.values() if make is not new]
    others += [sl.AdaptiveLLM(*sizes) for sizes in ((4, 2, 20), (3, 1, 20), (3, 2, 21))]
    others += [sl.LLM(3, 2), sl.LLM(3, 2, 12, [(-1, 1)] * 3)]
    others += [sl.KernelRLS(3, RBF, 13), sl.KernelRLS(3, sl.kernels.RadialBasis(0.7), 12)]
    for other in others:
        before = sl.dumps(other)
        with pytest.raises(sl.SettingError, match="must have the type, sizes"):
            model.copy_to(other)
        assert copy_in_c(model, other) == sl.Status.WRONG_SIZE
        assert sl.dumps(other) == before
    assert copy_in_a_loop(model, others[0]) == sl.Status.WRONG_SIZE
    for other in (None, model.state, MODELS["decision"]()):
        with pytest.raises(sl.SettingError, match="other is"):
            model.copy_to(other)


@every_learner
def test_a_bad_sample_teaches_nothing(new):
    model = new()
    before, out = sl.dumps(model), np.full((9, model.n_outputs), 7.0)
    for value in BAD_VALUES:
        for side, name in enumerate("xy" if model.n_labels else "x"):
            X, Y = data = stream(9, model.n_labels)
            data[side][8, 0] = value
            for call in (model.train, model.replay, lambda x, y: model.step(x, y, out)):
                with pytest.raises(sl.SampleError, match=rf"{name}\[8, 0\] is"):
                    call(X, Y)
            with pytest.raises(sl.SampleError, match=rf"{name}\[0\] is"):
                model.step(X[8], Y[8], out[0])
            assert loops.train_rows(model.state, X[8:], Y[8:]) == sl.Status.NOT_FINITE
            assert loops.step_rows(model.state, X[8:], Y[8:], out) == sl.Status.NOT_FINITE
    X, Y = stream(9, model.n_labels)
    assert loops.train_rows(model.state, X, np.c_[Y, X]) == sl.Status.WRONG_SIZE
    for arguments in ((X, Y[:-1]), (X, np.c_[Y, X]), (X, Y, out[:-1])):
        with pytest.raises(sl.SampleError, match="shape"):
            model.step(*arguments)
    assert sl.dumps(model) == before
    assert (out == 7.0).all()


WILD = st.floats(-1e100, 1e100) | st.sampled_from([0.0, 0.5, 1e100, -1e100, 1e-300, 1e50])


@every_learner
@settings(max_examples=25)
@given(rows=arrays(float, (12, 8), elements=WILD))
def test_no_sample_makes_a_model_non_finite(new, rows):
    model, rows = new(), np.r_[np.tile(rows, (30, 1)), np.repeat(rows, 60, 0)]
    assert np.isfinite(model.replay(rows[:, :N_INPUTS], rows[:, 8 - model.n_labels :])).all()
    assert np.isfinite(sl.loads(sl.dumps(model)).apply(X)).all()


@every_model
def test_calls_with_out_take_no_memory(new):
    model = new()
    x, y, out = X[0], np.zeros(getattr(model, "n_labels", 0)), np.empty(model.n_outputs)
    turns, learns = iter([None] * 500), hasattr(model, "train")
    twin = new()
    tracemalloc.start()
    for _ in turns:
        model.apply(x, out)
        if learns:
            model.train(x, y)
            model.step(x, y, out)
            model.copy_to(twin)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sys.getsizeof(np.empty(0))


def test_compiled_loops_allocate_nothing():
    """Numba counts allocations only if asked before it starts, hence a process of its own."""
    environment = os.environ | {"NUMBA_NRT_STATS": "1"}
    command = [sys.executable, "-m", "tests.allocations"]
    report = subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1])
    lines = [line.split() for line in report.decode().splitlines()]
    assert [name for name, _, _ in lines] == list(MODELS)
    for name, few_steps, many_steps in lines:
        assert int(many_steps) == int(few_steps) > 0, name
