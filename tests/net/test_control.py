import json
import threading

import numpy as np
import pytest
import zmq

import streamllm as sl
from streamllm.net import Control, ControlError, NodeTimeout
from streamllm.net.messages import decode, encode
from streamllm.net.sockets import Socket
from tests.models import llm, stream
from tests.net.nodes import run

X, Y = stream(500, 2)


def test_freeze_resume_and_rates_take_effect_between_samples(node, client):
    twin = llm()
    node.control.freeze()
    assert np.array_equal(client.replay(X, Y), twin.apply(X))
    assert node.control.status()["frozen"]
    node.control.resume()
    node.control.set_rate("epsilon_out", 0.25)
    twin.epsilon_out = 0.25
    assert np.array_equal(client.replay(X, Y), twin.replay(X, Y))
    assert node.control.status()["model"] == twin.summary()
    assert sl.loads(node.control.fetch()).to_record().keys() == twin.to_record().keys()
    assert np.array_equal(sl.loads(node.control.fetch()).apply(X), twin.apply(X))


def test_a_swap_misses_no_sample(node, client):
    old, new = llm(), sl.LLM(3, 2, 30, [(-1, 1)] * 3)
    new.train(X, -Y)
    swapping = threading.Thread(target=node.control.swap, args=[sl.dumps(new)])
    answers = [client.replay(X)]
    swapping.start()
    while swapping.is_alive():
        answers.append(client.replay(X))
    answers.append(client.replay(X))
    from_new = np.concatenate([(batch == new.apply(X)).all(1) for batch in answers])
    from_old = np.concatenate([(batch == old.apply(X)).all(1) for batch in answers])
    assert (from_new != from_old).all()
    assert np.count_nonzero(np.diff(from_new)) == 1


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (lambda c: c.swap(sl.dumps(sl.LLM(2, 2))), r"LLM\(2, 2\), but must be LLM\(3, 2\)"),
        (lambda c: c.swap(sl.dumps(sl.LLM(3, 2))), "no units"),
        (lambda c: c.swap(sl.dumps(llm())[:-9]), "damaged"),
        (lambda c: c.swap("model.msgpack"), "bytes of a snapshot"),
        (lambda c: c.set_rate("state", 0.1), "not a rate.*epsilon_in"),
        (lambda c: c.set_rate("epsilon_in", 7), "from 0 to 1"),
        (lambda c: c.set_rate("epsilon_in", True), "must be a number"),
        (lambda c: c.snapshot(), "without --snapshot"),
    ],
)
def test_a_refused_request_changes_nothing(node, request_, words):
    before = node.control.fetch()
    with pytest.raises(ControlError, match=words):
        request_(node.control)
    assert node.control.fetch() == before


def test_malformed_requests_get_an_error(node):
    with Socket(zmq.REQ, None, None) as line:
        line.socket.rcvtimeo = 30_000
        line.attach([node.control.endpoint], bind=False)
        for frames in ([b"status"], [b"\xff", b"\x80"], [b"set", b"\xc1"], [b"set", encode({})]):
            line.socket.send_multipart(frames)
            verdict, reply = line.socket.recv_multipart()
            assert verdict == b"error"
            assert decode(reply)["error"]


def test_a_request_to_nobody_times_out(folder):
    with pytest.raises(NodeTimeout, match="--control"):
        Control(f"ipc://{folder}/ctl", timeout=0.05).status()


def test_the_ctl_command(node, folder):
    def ctl(*words):
        return run("ctl", "--control", node.control.endpoint, *words)

    assert ctl("fetch", folder / "copy").returncode == 0
    assert ctl("set", "epsilon_a", "0.5").returncode == ctl("freeze").returncode == 0
    status = json.loads(ctl("status").stdout)
    assert (status["frozen"], status["model"]["epsilon_a"]) == (True, 0.5)
    assert ctl("swap", folder / "copy").returncode == 0
    assert node.control.fetch() == (folder / "copy").read_bytes()
    assert "RATE VALUE" in ctl("set", "epsilon_a").stderr


def test_watch_prints_a_line_for_each_status(node, client, folder):
    client.replay(X, Y)
    lines = run("watch", node.pub, "--count", 2).stdout.splitlines()
    assert len(lines) == 2
    assert all(word in lines[1] for word in ("predicted 0/s", "units 11", "rmse 0.", "latency"))
    assert "no status" in run("watch", f"ipc://{folder}/none", "--timeout", 0.1).stderr
