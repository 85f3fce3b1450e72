import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm.interop import CFunctions
from tests.loops import read_disturbance
from tests.models import FUNCTIONS, LEARNERS, stream, trained


def call(function, state, *vectors):
    return function(state, *(word for v in vectors for word in (v.ctypes.data, len(v))))


@pytest.mark.parametrize("name", ["llm", "adaptive"])
def test_c_pointers_give_pythons_bits_and_refuse_bad_samples(name):
    model, twin = LEARNERS[name](), LEARNERS[name]()
    c, out = CFunctions(model), np.empty(model.n_outputs)
    for x, y in zip(*stream(50, model.n_labels), strict=True):
        assert call(c.step, c.state, x, y, out) == sl.Status.OK
        assert_array_equal(out, twin.step(x, y))
        assert call(c.train, c.state, -x, y) == sl.Status.OK
        twin.train(-x, y)
        assert call(c.apply, c.state, x, out) == sl.Status.OK
        assert_array_equal(out, twin.apply(x))
    assert call(c.train, c.state, x, y * np.nan) == sl.Status.NOT_FINITE
    assert call(c.apply, c.state, x[:2], out) == sl.Status.WRONG_SIZE
    assert sl.dumps(model) == sl.dumps(twin)


def test_a_function_object_only_applies():
    f = next(iter(FUNCTIONS.values()))()
    c, x, out = CFunctions(f), np.ones(3), np.empty(f.n_outputs)
    assert c.train is c.step is c.copy_to is c.disturbance is None
    assert call(c.apply, c.state, x, out) == sl.Status.OK
    assert_array_equal(out, f.apply(x))


@pytest.mark.parametrize("caller", ["c", "loop"])
def test_compiled_callers_read_the_disturbance_if_the_model_has_dt(caller):
    model, out = trained(sl.AdaptiveLLM(3, 2, dt=0.01)), np.zeros(2)
    c = CFunctions(model)

    def read(out):
        if caller == "c":
            return call(c.disturbance, c.state, out)
        return read_disturbance(model.state, out)

    assert read(out[:1]) == sl.Status.WRONG_SIZE
    model.dt = None
    assert read(out) == sl.Status.NOT_INITIALIZED
    assert not out.any()
    model.dt = 0.01
    assert read(out) == sl.Status.OK
    assert out.all()
    assert_array_equal(out, model.disturbance)
