import tracemalloc
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamllm as sl
from streamllm.net import MessageError
from streamllm.net.messages import MAX_MESSAGE, MAX_NESTING, decode, encode
from streamllm.net.predictor import Policy, Predictor
from streamllm.net.sample_feed import SampleFeed
from streamllm.net.signal_feed import SignalFeed
from streamllm.signals import Selections
from tests.models import llm

NUMBERS = st.floats() | st.integers(-(2**63), 2**64 - 1) | st.floats(-1, 1)
LAYOUT_KEYS = st.sampled_from([b"nd", b"type", b"kind", b"shape", b"data"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.binary(max_size=24) | st.sampled_from(["<f8", "|O"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(LAYOUT_KEYS, inner),
    max_leaves=6,
)


def vectors(width):
    return st.lists(NUMBERS, min_size=width, max_size=width) | ANYTHING


FIELDS = {"y": vectors(2), "query": vectors(3), "id": st.integers(0, 3) | ANYTHING, "t": NUMBERS}
MESSAGES = st.fixed_dictionaries({"x": vectors(3)}, optional=FIELDS | {"free": ANYTHING})


@st.composite
def damaged(draw):
    payload = bytearray(encode(draw(MESSAGES)))
    for _ in range(draw(st.integers(0, 2))):
        start = draw(st.integers(0, len(payload)))
        payload[start : start + draw(st.integers(0, 2))] = draw(st.binary(max_size=3))
    return bytes(payload)


@given(st.binary() | damaged())
def test_any_bytes_give_a_map_or_a_message_error(payload):
    try:
        assert type(decode(payload)) is dict
    except MessageError as error:
        assert 20 < len(str(error)) < 400


@pytest.mark.parametrize("selections", [None, Selections("x", "y", learn_if="robot.free")])
@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(["sample", "label", "robot"]), damaged()), max_size=6))
@pytest.mark.filterwarnings("error")
def test_no_message_breaks_a_feed_or_the_model(selections, received):
    sent = []
    predictor = Predictor(lambda frame, more=0: more or sent.append(frame), None, Policy())
    predictor.adopt(llm())
    if selections:
        feed = SignalFeed(predictor, selections, latest=False)
    else:
        feed = SampleFeed(predictor, "robot.free", label_buffer=2)
    feed.take("robot", {"free": True}, 0.0)
    feed.take("sample", {"x": [0, 0, 0], "y": [0, 0]}, 0.0)
    for topic, payload in received:
        try:
            due = feed.take(topic, decode(payload), 0.0)
        except sl.SampleError:
            continue
        if due:
            feed.answer(0.0)
    for reply in map(decode, sent):
        assert ("y" in reply) != ("error" in reply)
        assert np.isfinite(reply.get("y", 0)).all()
    assert np.isfinite(predictor.status().get("rmse", 0)).all()
    assert np.isfinite(sl.loads(sl.dumps(predictor.model)).apply([0, 0, 0])).all()


def test_the_stated_nesting_is_the_limit():
    def nested(depth):
        return b"\x81\xa1x" + b"\x91" * (depth - 1) + b"\0"

    assert decode(nested(MAX_NESTING))
    with pytest.raises(MessageError, match="nested"):
        decode(nested(MAX_NESTING + 1))


def test_a_header_that_claims_huge_arrays_allocates_nothing():
    bomb = (b"\xdd" + (MAX_MESSAGE // 2).to_bytes(4)) * 1000 + bytes(MAX_MESSAGE // 2)
    tracemalloc.start()
    with suppress(MessageError):
        decode(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * MAX_MESSAGE


def test_a_snapshot_in_pieces_is_what_msgpack_would_pack():
    data = sl.dumps(sl.LLM(21, 7, 256, [(0, 1)] * 21))
    assert msgpack.packb(msgpack.unpackb(data)) == data
