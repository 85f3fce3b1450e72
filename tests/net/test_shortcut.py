"""The shortcut must be indistinguishable from decoding each sample."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamllm as sl
from streamllm.net.messages import decode, encode
from streamllm.net.predictor import Policy, Predictor
from streamllm.net.sample_feed import SampleFeed
from tests.models import llm


def floats(n):
    return st.lists(st.floats(-2, 2), min_size=n, max_size=n)


VALUES = {"x": floats(3), "y": floats(2), "query": floats(3), "t": st.floats(0, 2e9)}


@st.composite
def streams(draw):
    """Samples with the same fields in the same order, some with one byte changed."""
    names = draw(st.permutations(["x", *draw(st.sets(st.sampled_from([*VALUES, "id"][1:])))]))
    first = draw(st.sampled_from([128, 300, 70_000, 2**40]))
    values = VALUES | {"id": st.integers(first, first + 5)}
    for name in draw(st.sets(st.sampled_from(["x", "y", "query"]))):
        values[name] = values[name].map(lambda numbers: np.array(numbers, "<f8").tobytes())
    payloads = [bytearray(encode({name: draw(values[name]) for name in names})) for _ in range(6)]
    for payload in payloads[2:]:
        if draw(st.booleans()):
            payload[draw(st.integers(0, len(payload) - 1))] = draw(st.integers(0, 255))
    return [bytes(payload) for payload in payloads]


def serve(payloads, shortcuts):
    sent, taken = [], 0
    predictor = Predictor(
        lambda frame, more=0: more or sent.append(decode(bytes(frame))), None, Policy()
    )
    predictor.adopt(llm())
    feed = SampleFeed(predictor, None, 4)
    for payload in payloads:
        if shortcuts and any(s.answer(payload, 0.0) for s in feed.shortcuts.values()):
            taken += 1
            continue
        predictor.counts.received += 1
        try:
            feed.take("sample", decode(payload), 0.0)
        except sl.SampleError:
            continue
        feed.answer(0.0)
        feed.tend(0.0, idle=False)
    for id in {reply["id"] for reply in sent if type(reply.get("id")) is int}:
        feed.take("label", {"id": id, "y": [0.5, 1.5]}, 0.0)
    outcome = (
        repr([sorted(reply.items()) for reply in sent]),
        predictor.counts,
        predictor.residuals.summary(),
    )
    return taken, (*outcome, sl.dumps(predictor.model))


@pytest.fixture(autouse=True, scope="module")
def stopped_clock():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("shortcut", "sample_feed"):
            patch.setattr(f"streamllm.net.{module}.time", lambda: 1.5)
        yield


@given(streams())
def test_it_gives_the_same_answers_counts_and_model(payloads):
    taken, outcome = serve(payloads, shortcuts=True)
    assert taken >= 1
    assert outcome == serve(payloads, shortcuts=False)[1]


def test_it_follows_a_swap_to_a_model_with_another_state():
    sent, x = [], [0.1, 0.2, 0.3]
    predictor = Predictor(lambda frame, more=0: sent.append(bytes(frame)), None, Policy())
    predictor.adopt(llm())
    feed = SampleFeed(predictor, None, 4)
    feed.take("sample", {"x": x}, 0.0)
    feed.answer(0.0)
    feed.tend(0.0, idle=False)
    [shortcut], other = feed.shortcuts.values(), sl.AdaptiveLLM(3, 2)
    other.train(x, [4.0, 5.0])
    predictor.adopt(other)
    assert shortcut.answer(encode({"x": x}), 0.0)
    assert decode(sent[-1])["y"] == other.apply(x).tolist()
