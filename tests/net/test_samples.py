import math
import pickle
import signal
import time

import msgpack
import numpy as np
import pytest

import streamllm as sl
from streamllm.net import Client, NodeProcess, NodeTimeout
from streamllm.net.messages import MAX_MESSAGE, MAX_NESTING, decode, encode
from streamllm.net.sockets import Subscriber
from tests.models import llm, stream
from tests.net.nodes import PATIENCE, Wire

X, Y = stream(3000, 2)
GOOD = {"x": [0.1, 0.2, 0.3], "y": [1.0, 2.0]}


def numpy_layout(array, **changes):
    fields = {"nd": True, "type": array.dtype.str, "kind": b"", "shape": array.shape}
    return {k.encode(): v for k, v in (fields | {"data": array.tobytes()} | changes).items()}


def test_the_node_gives_the_bits_of_replay(client):
    assert np.array_equal(client.replay(X, Y), llm().replay(X, Y))


def test_it_predicts_at_the_query_and_learns_at_x(client):
    twin = llm()
    for x, y, query in zip(X[:20], Y, X[20:], strict=False):
        answer = client.predict(x, y, query=query, t=2.5)
        assert np.array_equal(answer.y, twin.apply(query))
        assert np.array_equal(answer.residual, y - twin.step(x, y))
        assert answer.fields["t"] == 2.5


def test_a_bare_sample_gets_the_clock_and_nothing_it_did_not_ask_for(wire):
    before = time.time()
    wire.send("sample", x=[0, 0, 1], note="ignored")
    [answer] = wire.predictions()
    assert answer.keys() == {"y", "t"}
    assert before <= answer["t"] <= time.time()


def test_every_form_of_vector_and_framing_gives_one_answer(wire):
    x = np.array([0.5, 0.25, -1])
    for form in (x.tolist(), x.tobytes(), numpy_layout(x), numpy_layout(x.astype(">f4"))):
        wire.send("sample", x=form)
    payload = encode({"x": x})
    wire.frames(b"sample", msgpack.packb({"x": x.tolist()}, use_single_float=True))
    wire.frames(b"sample", payload, b"1798876140.25")
    for opening in (b"", b"sample", b"sample ", b"sample\0"):
        wire.frames(opening + payload)
    assert [answer["y"] for answer in wire.predictions()] == [llm().apply(x).tolist()] * 10


def test_a_topic_that_only_starts_alike_is_ignored(wire):
    wire.send("sample2", **GOOD)
    wire.frames(b"samples " + encode(GOOD))
    wire.frames(b"sample")
    wire.send("sample", id="only", **GOOD)
    assert [answer["id"] for answer in wire.predictions()] == ["only"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"x": [1.0, 2.0]}, "x has 2 values, but must have 3"),
        ({"x": None}, "no x"),
        ({"x": [0, None, 0]}, "x[1] is nil"),
        ({"x": [0, "2", 0]}, "x[1] is '2'"),
        ({"x": [0.5, 0.5, True]}, "x[2] is True"),
        ({"x": [0, math.nan, 0]}, "x[1] is nan"),
        ({"x": [[0, 0, 0]]}, "x[0]"),
        ({"x": b"1234"}, "4 bytes"),
        ({"x": numpy_layout(np.zeros(3), type="|O", kind=b"O", data=pickle.dumps(0))}, "'|O'"),
        ({"y": [1e308, 0]}, "y[0] is 1e+308"),
        ({"y": [0, math.inf]}, "y[1] is inf"),
        ({"y": [0]}, "y has 1 values"),
        ({"query": [0, 0, math.nan]}, "query[2] is nan"),
        ({"t": "noon"}, "t is 'noon'"),
    ],
)
def test_a_bad_sample_is_answered_with_the_cause_and_teaches_nothing(wire, fault, words):
    wire.send("sample", **GOOD | fault, id="bad")
    wire.send("sample", **GOOD | fault)
    wire.send("sample", x=GOOD["x"])
    refused, good = wire.predictions()
    assert words in refused["error"]
    assert refused["id"] == "bad"
    assert "y" not in refused
    assert good["y"] == llm().apply(GOOD["x"]).tolist()
    assert wire.counts() == {"received": 3, "rejected": 2, "predicted": 1}


def test_rubbish_is_counted_and_logged_sparingly(node, wire):
    rubbish = [
        b"",
        b"\xc1",
        b'{"x": [1, 2, 3]}',
        encode(GOOD)[:-3],
        encode(GOOD) + b"\0",
        msgpack.packb([1, 2, 3]),
        encode({**GOOD, "id": [1]}),
        encode({**GOOD, "id": "long" * 100}),
        encode({**GOOD, "padding": bytes(MAX_MESSAGE)}),
        b"\x81\xa1x" + b"\x91" * (MAX_NESTING + 1) + b"\0",
    ]
    lines, start = node.log.count("\n"), time.monotonic()
    for payload in rubbish * 10:
        wire.frames(b"sample", payload)
    wire.send("sample", **GOOD)
    assert wire.counts() == {"received": 101, "rejected": 100, "predicted": 1, "trained": 1}
    assert "rejected a message" in node.log
    assert node.log.count("\n") - lines <= 2 + (time.monotonic() - start) / 5


def test_gaps_are_lost_for_each_sender_and_a_restart_is_not(wire):
    a, b = 2**21 << 32, 2**22 << 32
    for id in (a, b, a + 1, b + 1, a + 5, b + 3, a, a + 1, "text", a + 2):
        wire.send("sample", id=id, **GOOD)
    assert wire.counts()["lost"] == 3 + 1


def test_status_comes_each_second(node, client):
    client.replay(X[:1000], Y[:1000])
    with Subscriber([node.pub], ["status"]) as statuses:
        first, second = (decode(statuses.receive(PATIENCE)[1]) for _ in range(2))
    assert second["t"] - first["t"] >= 0.4
    assert second["units"] == 11
    errors = Y[:1000] - llm().replay(X[:1000], Y[:1000])
    assert second["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2, 0)))
    assert 0 < second["latency_us"]["median"] <= second["latency_us"]["max"]


def test_the_client_never_returns_the_answer_to_an_older_sample(node, client):
    node.process.send_signal(signal.SIGSTOP)
    try:
        client.send(X[0])
        time.sleep(0.05)
        with pytest.raises(NodeTimeout):
            client.predict(X[1], timeout=0.01)
    finally:
        node.process.send_signal(signal.SIGCONT)
    assert np.array_equal(client.predict(X[2]).y, llm().apply(X[2]))


def test_the_client_raises_for_a_refused_sample_and_goes_on(client):
    with pytest.raises(sl.SampleError, match="must have 3"):
        client.predict([1, 2])
    assert client.predict(np.float32([1, 2, 3])).residual is None


def test_a_client_without_a_node_names_the_endpoints(folder):
    for _ in range(2):  # the first leaves its endpoint free
        with pytest.raises(NodeTimeout, match=f"--sub ipc://{folder}/a --pub ipc://{folder}/b"):
            Client(f"ipc://{folder}/a", f"ipc://{folder}/b", wait=0.1)


def test_a_subscriber_that_never_reads_does_not_stall_the_others(node, client):
    with Subscriber([node.pub]) as sleeper:
        assert sleeper.receive(PATIENCE)
        assert len(client.replay(np.tile(X, (10, 1)), np.tile(Y, (10, 1)))) == 30_000


def test_latest_answers_the_newest_of_a_backlog(model_file):
    with NodeProcess("--model", model_file, "--latest", "--spin") as node, Wire(node) as wire:
        node.process.send_signal(signal.SIGSTOP)
        for id, x in enumerate(X[:1000]):
            wire.send("sample", id=id, x=x, y=Y[id])
            wire.send("sample2", x=x)  # which is received, and must not end the backlog
        time.sleep(0.2)
        node.process.send_signal(signal.SIGCONT)
        answers, counts = wire.predictions(), wire.counts()
    assert answers[-1]["id"] == 999
    assert len(answers) == counts["predicted"] == 1000 - counts["skipped"] < 500
    assert "lost" not in counts


def test_a_switch_decides_what_is_learned(model_file):
    options = "--model", model_file, "--learn-if", "robot.free"
    with NodeProcess(*options) as node, Wire(node) as wire:
        twin = llm()
        wire.send("sample", x=X[0], y=Y[0])  # the switch is off until it is heard
        for row, free in enumerate([True, 0, 1, False, "yes"], 1):
            wire.send("robot", free=free)
            wire.send("sample", x=X[row], y=Y[row])
        wire.send("sample", x=X[9])
        twin.train(X[[1, 3]], Y[[1, 3]])
        assert wire.predictions()[-1]["y"] == twin.apply(X[9]).tolist()
        assert wire.counts()["held"] == 4


def test_a_topic_with_no_map_is_counted_and_costs_no_other_message(wire):
    for frames in ([b"sample"], [b"label"], [b'sample {"x": [1, 2, 3]}'], [b"sample"]):
        wire.frames(*frames)
    wire.send("sample", x=[0, 0, 0])
    wire.send("sample", id="untimed", x=[0, 0, 0], t=np.nan)
    wire.frames(b"samples of another kind")
    good, untimed = wire.predictions()
    assert "y" in good
    assert "t is nan" in untimed["error"]
    assert wire.counts() == {"received": 6, "rejected": 5, "predicted": 1}
