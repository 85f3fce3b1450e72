import signal
import time

import numpy as np

import streamllm as sl
from streamllm.net import NodeProcess
from streamllm.net.messages import encode
from streamllm.net.sockets import Publisher
from tests.models import llm, stream
from tests.net.nodes import PATIENCE, Wire, eventually, refusal

X, Y = stream(1000, 2)
SELECTION = "--x", "joints.q,imu.gyro[1]", "--y", "wrench.force"


def test_topics_are_joined_by_time_and_each_label_is_learned_once(folder, model_file):
    options = "--model", model_file, "--snapshot", folder / "s", "--time", "t"
    options += "--learn-if", "robot.free", "--query", "goal.q"
    twin, expected, residuals = llm(), [], []
    with NodeProcess(*options, *SELECTION) as node, Wire(node) as wire:
        for row in range(300):
            t, free = row / 1000, not 100 <= row < 200
            if row % 10 == 0:
                wire.send("robot", free=free)
                wire.send("goal", t=t, q=X[row // 10])
            wire.send("imu", t=t, gyro=[9, X[row, 2], 9])
            wire.send("imu2", t=t, gyro=[9, 9, 9])
            wire.frames(b"joints " + encode({"t": t, "q": X[row, :2]}))
            expected.append(twin.apply(X[row // 10]).tolist())
            if row % 4 == 0:
                wire.send("wrench", t=t, force=Y[row])
                residuals.append(twin.error(X[row], Y[row]).tolist())
                if free:
                    twin.train(X[row], Y[row])
        wire.send("joints", t=0.9, q=[0, 0])
        answers, counts = wire.predictions(), wire.counts()
        assert "imu has no value" in node.log
    assert [answer["y"] for answer in answers] == expected
    assert [answer["residual"] for answer in answers if "residual" in answer] == residuals
    assert answers[7]["t"] == 0.007
    assert (counts["trained"], counts["held"], counts["stale"]) == (50, 25, 1)
    assert sl.load(folder / "s").input_names == ("joints.q[0]", "joints.q[1]", "imu.gyro[1]")


def test_a_label_on_the_first_topic_is_learned_after_its_own_prediction(model_file):
    options = "--model", model_file, "--x", "arm.q", "--y", "arm.tau"
    with NodeProcess(*options) as node, Wire(node) as wire:
        for x, y in zip(X, Y, strict=True):
            wire.send("arm", q=x, tau=y)
        wire.send("arm", q=[0, 0, 0], tau=[np.nan, 0])
        wire.send("arm", q=[0, 0])
        wire.send("arm", q=[0, 0, 0])
        *answers, refused_label, unlabelled = wire.predictions()
        assert wire.counts()["rejected"] == 2
    assert np.array_equal([answer["y"] for answer in answers], llm().replay(X, Y))
    assert np.array_equal([answer["residual"] for answer in answers], Y - llm().replay(X, Y))
    assert "residual" not in unlabelled | refused_label
    assert unlabelled["y"] == refused_label["y"]


def test_after_a_stall_latest_uses_the_newest_of_each_publisher(folder, model_file):
    options = "--model", model_file, "--x", "joints.q,imu.gyro", "--latest", "--max-age", 30
    with (
        Publisher(f"ipc://{folder}/imu") as imu,
        NodeProcess(*options, "--sub", *imu.addresses) as node,
        Wire(node) as wire,
    ):
        imu.wait_until_heard(["imu"], PATIENCE)
        node.process.send_signal(signal.SIGSTOP)
        for row, x in enumerate(X):
            if row % 100 == 0:
                imu.send("imu", encode({"gyro": x[2]}))
            wire.send("joints", q=x[:2])
        time.sleep(0.2)
        node.process.send_signal(signal.SIGCONT)
        answers = wire.predictions()
    assert len(answers) < 500
    assert answers[-1]["y"] == llm().apply([*X[-1, :2], X[900, 2]]).tolist()


def test_what_never_arrives_is_named_beside_what_did(model_file):
    with NodeProcess("--model", model_file, *SELECTION) as node, Wire(node) as wire:
        wire.send("joints", position=[0, 0], velocity=[0, 0])
        eventually(lambda: "wrench.force never arrived" in node.log)
        assert "joints.q" in node.log
        assert "joints.position" in node.log


def test_a_model_of_other_signals_stops_the_node_and_is_left_alone(folder):
    model = llm()
    model.bind_names(["arm.p[0]", "arm.p[1]", "arm.p[2]"], None)
    sl.save(model, folder / "s")
    options = "--snapshot", folder / "s", "--x", "arm.q", "--y", "arm.tau"
    with NodeProcess(*options) as node, Wire(node) as wire:
        wire.send("arm", q=X[0], tau=Y[0])
        assert node.process.wait(PATIENCE) == 1
        assert "learned it as 'arm.p[0]'" in node.log
    assert (folder / "s").read_bytes() == sl.dumps(model)


def test_a_selection_of_another_width_than_stated_stops_the_node():
    with NodeProcess("--x", "arm.q", "--y", "arm.tau", "--inputs", 5) as node, Wire(node) as wire:
        wire.send("arm", q=X[0], tau=Y[0])
        assert node.process.wait(PATIENCE) == 1
        assert "3 inputs, but --inputs is 5" in node.log


def test_options_that_make_no_sense_together_are_refused(folder):
    assert "need --x" in refusal(folder, "--y", "arm.tau")
    assert "give --y, or --model" in refusal(folder, "--x", "arm.q")
    assert "--allow needs --key" in refusal(folder, "--allow", folder)
