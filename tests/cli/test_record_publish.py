import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import streamllm as sl
from streamllm.logs import playback
from streamllm.logs.base import Message
from streamllm.net import NodeProcess
from tests.logs.reading import arm, read, write_bag
from tests.net.nodes import eventually

Q, TAU = arm(2000)


@pytest.fixture
def endpoint():
    with tempfile.TemporaryDirectory() as folder:
        yield f"ipc://{folder}/wire"


@pytest.fixture
def recorder(cli, endpoint):
    started = []

    def start(*options):
        command = [sys.executable, "-m", "streamllm", "record", "run.rec", "--sub", endpoint]
        started.append(subprocess.Popen([*command, *options], stdout=subprocess.PIPE))
        assert started[-1].stdout.readline() == b"ready\n"
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(("options", "x", "y"), [("", "q*", "tau*"), ("--x :2 --y 2:", "x", "y")])
def test_a_table_survives_publish_and_record(cli, endpoint, recorder, options, x, y):
    process = recorder("--count", "2000")
    cli(f"publish run.csv --to {endpoint} --speed inf {options}")
    assert process.wait(60) == 0
    got = read(Path("run.rec"), x, y)
    np.testing.assert_array_equal(np.hstack([got.x, got.y]), np.hstack([Q, TAU]))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_recorder_keeps_the_topics_it_was_given(cli, endpoint, recorder, how):
    write_bag(Path("run.bag"), Q[:50], TAU[:50], "ros1")
    process = recorder("--topic", "joint_states")
    cli(f"publish run.bag --to {endpoint} --speed inf")
    eventually(lambda: Path("run.rec").read_bytes().count(b"effort") == 50)
    process.send_signal(how)
    assert process.wait(60) == (-how if how == signal.SIGKILL else 0)
    got = read(Path("run.rec"), "joint_states.position", "joint_states.effort")
    np.testing.assert_array_equal(got.x, Q[:50])
    assert "wrench" not in cli("replay run.rec")


def test_the_node_learns_from_a_published_sparse_log_what_replay_does(cli):
    lines = ["t,arm.q[0],arm.q[1],ft.f"]
    for i, (q, tau) in enumerate(zip(Q[:300], TAU, strict=False)):
        lines += [f"{i / 100},,,{tau[0]}"] * (i % 3 == 1) + [f"{i / 100},{q[0]},{q[1]},"]
    Path("sparse.csv").write_text("\n".join(lines) + "\n")
    Path("a.toml").write_text('x = "arm.q,d(arm.q[0])"\ny = "ft.f"\ntime = "t"\n')
    cli("replay sparse.csv --config a.toml --save replayed.msgpack")
    with NodeProcess("--config", "a.toml", "--snapshot", "live.msgpack") as node:
        cli(f"publish sparse.csv --config a.toml --to {node.sub} --speed inf")
        eventually(lambda: node.control.status()["trained"] == 100)
    live, replayed = sl.load("live.msgpack"), sl.load("replayed.msgpack")
    assert live.input_names == replayed.input_names
    np.testing.assert_array_equal(live.apply(np.eye(3)), replayed.apply(np.eye(3)))


def test_publish_says_so_when_nobody_listens(cli, endpoint):
    assert "nobody subscribed" in cli(f"publish run.csv --rate 1 --to {endpoint} --wait 0.1", True)


@pytest.mark.parametrize(
    ("speed", "rate", "due"), [(2, None, [0, 0, 1, 1, 2, 2, 3]), (1, 1, [0, 0, 1, 2, 3, 4, 5])]
)
def test_pacing_follows_the_log_through_jitter_and_a_restart(monkeypatch, speed, rate, due):
    slept = []
    monkeypatch.setattr(playback, "monotonic", lambda: sum(slept))
    monkeypatch.setattr(playback, "sleep", slept.append)
    messages = [Message("a", t, {}) for t in (50, 50, 52, 51.5, 54, 0, 2)]
    assert [sum(slept) for _ in playback.paced(messages, speed, rate)] == due
