import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamllm.signals import Joiner, Selections, SignalError
from streamllm.signals.values import read_vector, vector_reader


def packed(array, **changes):
    layout = {"nd": True, "type": array.dtype.str, "kind": b"", "shape": list(array.shape)}
    return {key.encode(): v for key, v in (layout | {"data": array.tobytes()} | changes).items()}


@pytest.mark.parametrize(
    "value",
    [
        [1, 2.0, 3],
        np.array([1.0, 2, 3]).tobytes(),
        *(packed(np.array([1, 2, 3], code)) for code in ("<f8", ">f8", "<f4", "u1", ">i8")),
        packed(np.array([[1.0], [2], [3]])),
    ],
)
def test_every_form_of_a_vector_reads_alike(value):
    out = vector_reader(3, "x")(value)
    assert out.tolist() == read_vector(value, "x").tolist() == [1, 2, 3]
    joiner = Joiner(Selections("a.v[1:]"))
    assert joiner.push("a", {"v": value}, 0.0)
    assert joiner.sample()
    assert joiner.x.tolist() == [2, 3]


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        "2",
        [1, None],
        [1, "2"],
        [1, True],
        [[1], 2],
        b"1234567",
        {"a": 1},
        packed(np.array([True, False])),
        packed(np.zeros(2), shape=[3]),
        packed(np.zeros(2), type="|O", kind=b"O", data=pickle.dumps([1.0, 2.0])),
    ],
)
def test_what_is_no_number_is_refused(value):
    with pytest.raises(SignalError, match="x"):
        read_vector(value, "x")


def test_a_vector_of_another_width_leaves_the_buffer():
    read = vector_reader(2, "x")
    out = read([0, 0])
    with pytest.raises(SignalError, match="3 values, but must have 2"):
        read([1, 2, 3])
    assert not out.any()


KEYS = st.sampled_from(["q", "t", "name", "sec", b"nd", b"type", b"data", b"shape"])
ATOMS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats()
ANYTHING = st.recursive(
    ATOMS | st.binary(max_size=16) | st.sampled_from(["<f8", "hip"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(KEYS, ANYTHING), max_size=4), st.sampled_from([None, "t"]))
def test_any_message_is_taken_or_refused_with_our_error(messages, time):
    joiner = Joiner(Selections("a.q", time=time))
    for message in [*messages, {"q": [1.0, 2.0], "t": 0.0}, *messages]:
        with contextlib.suppress(SignalError):
            if joiner.push("a", message, 0.0):
                assert joiner.sample()
                assert len(joiner.x) == len(joiner.input_names)
