import gc
import weakref

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba.core.errors import NumbaError
from numpy.testing import assert_allclose, assert_array_equal

import streamllm as sl
from streamllm import compiled
from streamllm.compiled.runtime import routine
from streamllm.compiled.runtime.blocks import from_blocks, to_blocks, unit_view
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.runtime.views import load, store
from streamllm.compiled.vectors import exp
from tests.models import LEARNERS, llm, stream


@routine
def exponentials(values, cutoff):
    for start in range(0, len(values), 8):
        store(values, start, exp(load(values, start), cutoff))


def test_exp_is_accurate_and_cuts_off():
    x = np.r_[np.linspace(-700, 700, 80_000), np.linspace(-1, 1, 8000)]
    exponentials(values := x.copy(), -700.0)
    assert (np.abs(values / np.exp(x) - 1) < 1.5e-15 + 1e-16 * np.abs(x)).all()
    exponentials(values := np.array([0, -9.9, -10.1, -1e3, -1e20, -1e300, -np.inf, 0]), -10.0)
    assert_allclose(values, [1, np.exp(-9.9), 0, 0, 0, 0, 0, 1], rtol=1e-14)


@given(arrays(float, st.tuples(st.integers(1, 20), st.integers(0, 3)), elements=st.floats(-9, 9)))
def test_blocks_keep_each_units_values(units):
    blocks = to_blocks(units)
    assert_array_equal(from_blocks(blocks, len(units)), units)
    assert_array_equal(unit_view(blocks, len(units) - 1), units[-1])


def test_a_routine_that_would_allocate_does_not_compile():
    with pytest.raises(NumbaError, match="NRT"):
        routine(lambda n: np.zeros(n).sum())(3)


def test_an_entry_point_takes_and_gives_pythons_values():
    scaled = entry_point(lambda a, n, keep: a[n] * 2 if keep else 0.5)
    call = scaled.compile((numba.float64[::1], numba.int64, numba.boolean))
    assert (call(np.arange(3.0), 2, True), call(np.arange(3.0), 2, False)) == (4.0, 0.5)
    for wrong in ((), (np.zeros(3), 1, True, 4), (np.zeros(3), None, True), ("text", 1, True)):
        with pytest.raises(TypeError):
            call(*wrong)


def test_no_call_compiles_after_the_constructor():
    model, (X, Y) = sl.loads(sl.dumps(llm())), stream(5, 2)
    with numba.core.event.install_recorder("numba:compile") as compiles:
        model.replay(X.astype("f4"), Y.tolist(), delay=2)
        model.jacobian(X[::2])
        model.train_sigmas(X[0])
        model.init_uniform(99, [(0, 1)] * 3)
        model.step(X[0], Y[0])
    assert not compiles.buffer


def test_a_routine_called_from_python_reads_either_byte_order():
    model, out = llm(), np.empty(2)
    for dtype in ("<f8", ">f8"):
        x = np.frombuffer(np.array([0.1, 0.2, 0.3], dtype).tobytes(), dtype)
        assert compiled.apply(model.state, x, out) == sl.Status.OK
        assert_array_equal(out, model.apply([0.1, 0.2, 0.3]))


def test_routines_give_pythons_std_and_novelty():
    model, x, out = LEARNERS["adaptive"](), np.array([0.1, 0.2, 3.0]), np.empty(2)
    assert compiled.std(model.state, x, out) == sl.Status.OK
    assert_array_equal(out, model.std(x))
    assert compiled.novelty(model.state, x) == model.novelty(x)
    assert compiled.std(model.state, x * np.nan, out) == sl.Status.NOT_FINITE
    assert compiled.novelty(model.state, x * np.nan) == np.inf


def test_compiled_code_that_stores_a_state_keeps_it_alive():
    model = llm()

    @numba.experimental.jitclass([("state", numba.typeof(model.state))])
    class Controller:
        def __init__(self, state):
            self.state = state

    controller, state = Controller(model.state), weakref.ref(model.state)
    del model
    gc.collect()
    assert state() is not None
    del controller
    assert state() is None
