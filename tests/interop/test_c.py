import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm.interop import CFunctions
from tests.models import FUNCTIONS, LEARNERS, stream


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
    assert c.train is c.step is c.copy_to is None
    assert call(c.apply, c.state, x, out) == sl.Status.OK
    assert_array_equal(out, f.apply(x))
