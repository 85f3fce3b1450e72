"""Nodes that make their own AdaptiveLLM."""

import numpy as np
import pytest

import streamllm as sl
from streamllm.net import NodeProcess
from tests.models import stream
from tests.net.nodes import Wire


def test_a_real_arm_gives_the_bits_of_replay_across_a_restart(shared, folder):
    with np.load(shared / "streams" / "kuka_lwr4.npz") as recording:
        X, Y = recording["x"], recording["y"]
    halves = []
    options = "--inputs", 21, "--outputs", 7, "--snapshot", folder / "s"
    with NodeProcess(*options) as node, node.client(timeout=30) as client:
        for rows in np.array_split(np.arange(len(X)), 2):
            if halves:
                node.start()
                client.status()
            halves.append(client.replay(X[rows], Y[rows]))
            status = client.status()
            assert status["received"] == status["trained"] + status["held"] == len(rows)
            assert status["lost"] == status["rejected"] == 0
            assert node.stop() == 0
    model = sl.AdaptiveLLM(21, 7)
    assert np.array_equal(np.vstack(halves), model.replay(X, Y))
    assert (folder / "s").read_bytes() == sl.dumps(model)


def test_widths_come_from_the_first_sound_sample_and_error_bars_on_request(folder):
    X, Y = stream(500, 2)
    with NodeProcess("--std", "--max-units", 16, "--snapshot", folder / "s") as node:
        with Wire(node) as wire:
            wire.send("sample", id=1, x=[1, 2])
            wire.send("sample", id=2, x=[np.nan], y=[1])
            wire.send("sample", id=3, x=[], y=[1])
            wire.send("sample", id=4, x=[0] * 300, y=[1])
            errors = [answer["error"] for answer in wire.predictions()]
            assert "no model yet" in errors[0]
            assert "--inputs" in errors[3]
        twin = sl.AdaptiveLLM(3, 2, max_units=16)
        with node.client(timeout=30) as client:
            assert np.array_equal(client.replay(X, Y), twin.replay(X, Y))
            answer = client.predict(X[0], query=X[1])
    assert np.array_equal(answer.std, twin.std(X[1]))
    assert answer.novelty == twin.novelty(X[1])
    assert (folder / "s").read_bytes() == sl.dumps(twin)


def wrist(t, rng):
    """Joint angles, and the force that a tool's weight puts on a wrist sensor."""
    q = np.sin(t[:, None] * [0.9, 1.4])
    force = 10 * np.column_stack([np.sin(q.sum(1)), np.cos(q.sum(1))])
    return q, force + rng.normal(0, 0.05, force.shape)


@pytest.mark.parametrize("build_up", [0.001, 1.0])
def test_a_five_second_push_stays_in_the_residual_and_is_not_learned(build_up):
    t = np.arange(0, 70, 0.005)
    q, force = wrist(t, np.random.default_rng(0))
    push = np.interp(t, [60 - build_up, 60, 65, 65 + build_up], [0, 10, 10, 0])
    force[:, 0] += push
    options = "--x", "joints.q", "--y", "wrench.force", "--time", "t", "--learn-within", 5
    with NodeProcess(*options) as node, Wire(node) as wire:
        answers = []
        for row in range(len(t)):
            wire.send("joints", t=t[row], q=q[row])
            wire.send("wrench", t=t[row], force=force[row])
            if row % 1000 == 999:
                answers += wire.predictions()
        counts = wire.counts()
    seen = {answer["t"]: answer["residual"][0] for answer in answers if "residual" in answer}
    during = [residual for time, residual in seen.items() if 60.01 < time < 65]
    after = [residual for time, residual in seen.items() if time > 65.01 + build_up]
    assert len(during) > 990
    assert min(during) > 8
    assert np.abs(after).max() < 2
    assert (push == 10).sum() <= counts["held"] < 2 * (push > 0).sum()


def held_shares(t, q, force, timing):
    """The share of each second's rows that a node holds back."""
    options = ["--dt", t[1]] * (timing == "dt")
    with NodeProcess("--learn-within", 5, *options) as node, Wire(node) as wire:
        held = []
        for second in np.split(np.arange(len(t)), round(t[-1])):
            for row in second:
                wire.send("sample", x=q[row], y=force[row], t=t[row])
            held.append(wire.counts().get("held", 0) / len(second))
    return np.array(held)


@pytest.mark.parametrize("timing", ["dt", "t"])
def test_the_gate_holds_little_without_a_push_and_learns_a_change_that_lasts(timing):
    t = np.arange(0, 150, 0.01)
    q, force = wrist(t, np.random.default_rng(0))
    force[3000, 0] += 100
    force[t >= 60, 0] += 10
    held = held_shares(t, q, force, timing)
    assert held[:60].mean() < 0.02
    assert held[60:65].min() == 1
    assert held[130:].mean() < 0.2
