"""The shortcut must be indistinguishable from decoding each sample."""

from contextlib import contextmanager
from functools import partial
from time import monotonic, time

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import streamllm as sl
from streamllm.net.messages import decode, encode
from streamllm.net.node import Node
from streamllm.net.predictor import Policy, Predictor
from streamllm.net.sample_feed import SampleFeed
from streamllm.net.sockets import Publisher, Subscriber
from tests.models import llm, trained


def floats(n):
    return st.lists(st.floats(-2, 2), min_size=n, max_size=n)


VALUES = {"x": floats(3), "y": floats(2), "query": floats(3), "t": st.floats(0, 2e9)}
DTS = st.sampled_from([None, 0.01])


ODD_MESSAGES = [
    [b"sample"],
    [b"sample", b""],
    [b"samplers", encode({"x": [1.0] * 3})],
    [b"sample" + encode({"x": [1.0] * 3})],
    [b"sample", encode({"x": [1, 2, 3], "t": 1}), b"1.5"],
    [b"sample", encode({"x": [0.5] * 30_000})],
]


@st.composite
def streams(draw):
    """Samples with the same fields in the same order, some with one byte changed, among others."""
    names = draw(st.permutations(["x", *draw(st.sets(st.sampled_from([*VALUES, "id"][1:])))]))
    first = draw(st.sampled_from([128, 300, 70_000, 2**40]))
    values = VALUES | {"id": st.integers(first, first + 5)}
    for name in draw(st.sets(st.sampled_from(["x", "y", "query"]))):
        values[name] = values[name].map(lambda numbers: np.array(numbers, "<f8").tobytes())
    payloads = [bytearray(encode({name: draw(values[name]) for name in names})) for _ in range(8)]
    for payload in payloads[2:]:
        if draw(st.booleans()):
            payload[draw(st.integers(0, len(payload) - 1))] = draw(st.integers(0, 255))
    messages = [[b"sample", bytes(payload)] for payload in payloads]
    labels = [[b"label", encode({"id": first + k, "y": [0.5, k]})] for k in range(6)]
    for other in draw(st.lists(st.sampled_from(ODD_MESSAGES + labels), max_size=5)):
        messages.insert(draw(st.integers(2, len(messages))), other)
    return messages + labels


def disturbed():
    return trained(sl.AdaptiveLLM(3, 1, dt=0.01))


class Rig:
    """A node between real sockets, that answers what has been sent and then stops."""

    def __init__(self, source, inlet, outlet, sink, model, policy):
        self.source, self.inlet, self.sink, self.n_decoded = source, inlet, sink, 0
        self.predictor = Predictor(outlet.send_frame, None, policy)
        self.predictor.adopt(model)
        self.feed = SampleFeed(self.predictor, None, 4)
        self.node = Node(inlet, outlet, self.feed, self.predictor)
        self.feed.answer = self.counting(self.feed.answer)
        inlet.socket.rcvtimeo = 0

    def counting(self, answer):
        def counted(arrived):
            self.n_decoded += 1
            answer(arrived)

        return counted

    def serve(self, messages):
        for frames in messages:
            self.source.socket.send_multipart(frames)
        while self.inlet.has_more():
            self.node._serve(monotonic() + 0.001, 0, latest=False)
        return [decode(payload) for _, payload in iter(self.sink.take, None)]

    def make_shortcut(self):
        self.feed.tend(0.0, idle=False)


@contextmanager
def rig(model, policy=None):
    with (
        zmq.Context() as context,
        Publisher("tcp://127.0.0.1:*", context=context) as source,
        Publisher("tcp://127.0.0.1:*", context=context) as outlet,
        Subscriber([], ["sample", "label"], None, context, False) as inlet,
        Subscriber([], None, None, context, False) as sink,
    ):
        for sender, receiver in ((source, inlet), (outlet, sink)):  # inproc delivers at once
            sender.socket.bind(f"inproc://{id(sender)}")
            receiver.socket.connect(f"inproc://{id(sender)}")
            sender.forget_subscriptions()
        yield Rig(source, inlet, outlet, sink, model, policy or Policy())


def outcome(messages, model, shortcuts, policy=None):
    """(All that can be seen from outside, how many samples were decoded)"""
    with rig(model, policy) as node:
        replies = node.serve(messages[:1])
        if shortcuts:
            node.make_shortcut()
        replies += node.serve(messages[1:])
    for reply in replies:
        reply["t"] = "the clock's" if abs(reply["t"] - time()) < 600 else reply["t"]
    answers, predictor = repr([list(reply.items()) for reply in replies]), node.predictor
    seen = answers, predictor.counts, predictor.residuals.summary(), sl.dumps(predictor.model)
    return seen, node.n_decoded


@given(streams(), st.builds(Policy, std=st.booleans(), frozen=st.booleans(), dt=DTS))
def test_it_gives_the_same_answers_counts_and_model(messages, policy):
    new = partial(sl.AdaptiveLLM, 3, 2) if policy.std or policy.dt else llm
    hurried, few = outcome(messages, new(), True, policy)
    decoded, all = outcome(messages, new(), False, policy)
    assert few < all
    assert hurried == decoded


@pytest.mark.parametrize(
    ("new", "policy"),
    [
        (lambda: sl.AdaptiveLLM(3, 1), None),
        (lambda: sl.AdaptiveLLM(3, 1), Policy(learn_within=3.0)),
        (lambda: sl.AdaptiveLLM(3, 1), Policy(std=True)),
        (lambda: sl.AdaptiveLLM(3, 1), Policy(std=True, dt=0.01, learn_within=1.0)),
        (disturbed, Policy(frozen=True)),
        (lambda: sl.KernelCentroid(3, sl.kernels.RadialBasis(0.5)), None),
        (lambda: sl.KernelRLS(3, sl.kernels.RadialBasis(0.5)), None),
        (lambda: sl.DecisionFunction([1.0], 0.0, sl.kernels.Linear(), [[1, 2, 3]]), None),
    ],
)
def test_a_long_run_with_gaps_is_served_like_single_samples(new, policy):
    rows = np.random.default_rng(0).normal(size=(500, 4)).tolist()
    messages = [
        [b"sample", encode({"x": row[:3], "y": row[3:], "id": 1000 + t, "t": t / 100})]
        for t, row in enumerate(rows)
        if t % 97
    ]
    hurried, n_decoded = outcome(messages, new(), True, policy)
    assert n_decoded == 1
    assert hurried == outcome(messages, new(), False, policy)[0]


@pytest.mark.parametrize("third_frame", [[], [b"1.5"]])
def test_a_backlog_cannot_keep_the_node_from_its_chores(third_frame):
    sample = [b"sample", encode({"x": [0.1, 0.2, 0.3]}), *third_frame]
    with rig(llm()) as node:
        node.serve([sample])
        node.make_shortcut()
        for _ in range(100):
            node.source.socket.send_multipart(sample)
        node.node._serve(until=0.0, flags=0, latest=False)
        assert len(list(iter(node.sink.take, None))) == 1
        assert len(node.serve([])) == 99
    assert node.n_decoded == 1


def test_it_follows_a_swap_to_a_model_with_another_state():
    x, other = [0.1, 0.2, 0.3], sl.AdaptiveLLM(3, 2)
    other.train(x, [4.0, 5.0])
    with rig(llm()) as node:
        node.serve([[b"sample", encode({"x": x})]])
        node.make_shortcut()
        node.predictor.adopt(other)
        [reply] = node.serve([[b"sample", encode({"x": x})]])
    assert node.n_decoded == 1
    assert reply["y"] == other.apply(x).tolist()


def test_it_gives_way_to_a_swap_that_brings_a_dt():
    sample, new = [b"sample", encode({"x": [0.1, 0.2, 0.3]})], disturbed()
    with rig(sl.AdaptiveLLM(3, 1)) as node:
        node.serve([sample])
        node.make_shortcut()
        node.predictor.adopt(new)
        [reply] = node.serve([sample])
    assert reply["disturbance"] == new.disturbance.tolist()


def test_it_gives_way_to_a_classifier_that_is_swapped_in():
    parts, sample = ([1.0], 0.0, sl.kernels.Linear(), [[1.0]]), [b"sample", encode({"x": [2.0]})]
    with rig(sl.DecisionFunction(*parts)) as node:
        node.serve([sample])
        node.make_shortcut()
        node.predictor.adopt(sl.DecisionFunction(*parts, labels=("free", "contact")))
        [reply] = node.serve([sample])
    assert reply["label"] == "contact"
