import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamllm.compiled.join import DEPTH
from streamllm.signals import Joiner, Selections, SignalError


def labels(joiner, flush=False):
    found = []
    while joiner.label(flush):
        found.append((joiner.label_x.tolist(), joiner.label_y.tolist(), joiner.may_learn))
    return found


def sample(joiner, topic, message, arrival=0.0):
    assert joiner.push(topic, message, arrival)
    return joiner.x.tolist() if joiner.sample() else None


def test_the_first_topic_predicts_from_the_newest_of_the_others():
    joiner = Joiner(Selections("joints.q,imu.gyro[0:2],joints.k", "wrench.f", "goal.x"))
    assert sample(joiner, "joints", {"q": [1, 2], "k": 3}) is None
    assert joiner.input_names is None
    assert not joiner.push("imu", {"gyro": [0, 0, 0]}, 0.01)
    assert not joiner.push("/imu", {"gyro": [4, 5, 6]}, 0.02)
    assert not joiner.push("imu2", {"gyro": [7, 8, 9]}, 0.03)
    assert not joiner.push("goal", {"x": [5, 4, 3, 2, 1]}, 0.03)
    assert sample(joiner, "joints", {"q": [1, 2], "k": 3}, 0.12) == [1, 2, 4, 5, 3]
    assert joiner.query.tolist() == [5, 4, 3, 2, 1]
    assert joiner.input_names[1:] == ("joints.q[1]", "imu.gyro[0]", "imu.gyro[1]", "joints.k")
    assert joiner.output_names is None
    assert sample(joiner, "joints", {"q": [1, 2], "k": 3}, 0.125) is None
    assert joiner.stale == 2
    assert "imu has no value from the 0.1 s before" in joiner.why_stale()


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from("aby"), min_size=90, max_size=90), st.integers(1, 5))
def test_each_label_gets_the_inputs_of_its_time_however_topics_interleave(turns, slower):
    joiner = Joiner(Selections("a.v,b.v", "y.v", time="t"))
    queues = {"a": [*range(30)], "b": [*range(0, 30, slower)], "y": [*range(0, 30, 2)]}
    found = []
    for topic in [*turns, *"aby" * 30]:
        if queues[topic]:
            tick = queues[topic].pop(0)
            joiner.push(topic, {"v": tick, "t": tick / 1000}, 0.0)
            found += labels(joiner)
    found += labels(joiner, flush=True)
    assert found == [([t, t - t % slower], [t], True) for t in range(0, 30, 2)]


def test_labels_without_inputs_are_counted_and_not_kept():
    joiner = Joiner(Selections("a.v", "y.v", time="t"))
    for i in range(DEPTH + 10):
        joiner.push("y", {"v": 1, "t": i / 1000}, 0.0)
        assert not joiner.label()
    assert joiner.stale == 11
    assert not joiner.label(flush=True)
    assert joiner.stale == DEPTH + 10


def test_a_restarted_clock_never_pairs_two_runs():
    joiner = Joiner(Selections("a.v", "y.v", time="t"))
    found = []
    for run in (1, 2):
        for i in range(300):
            for topic in "ya":
                joiner.push(topic, {"v": run * 1000 + i, "t": i / 100}, 0.0)
                found += labels(joiner)
    assert len(found) == 600
    assert all(x == y for x, y, _ in found)


def test_the_switch_holds_its_position_and_starts_off():
    joiner = Joiner(Selections("a.v", "a.w", learn_if="mode.free", time="t"))
    allowed = []
    for t, switch in enumerate([None, True, None, None, 0, None, 1.0]):
        if switch is not None:
            joiner.push("mode", {"free": switch}, 0.0)
        joiner.push("a", {"v": 1, "w": 2, "t": t}, 0.0)
        allowed += [may_learn for *_, may_learn in labels(joiner)]
    assert allowed == [False, True, True, True, False, False, True]


def test_joints_go_by_name_in_any_order_and_a_gripper_is_ignored():
    joiner = Joiner(Selections("/js.position[elbow],/js.position[hip]"))
    gripper = {"name": ["finger"], "position": [9]}
    assert not joiner.push("/js", gripper, 0.0)
    assert "finger" in joiner.missing()[0]
    assert sample(joiner, "/js", {"name": ["hip", "elbow"], "position": [1, 2]}) == [2, 1]
    assert not joiner.push("/js", gripper, 0.0)
    assert sample(joiner, "/js", {"name": ["elbow", "a", "hip"], "position": [4, 0, 3]}) == [4, 3]
    assert joiner.input_names == ("js.position[elbow]", "js.position[hip]")
    with pytest.raises(SignalError, match=r"no js.position\[hip\]"):
        joiner.push("/js", {"name": ["elbow"], "position": [1]}, 0.0)


def test_a_topic_with_a_dot_is_quoted():
    joiner = Joiner(Selections('"arm.left".q[1]'))
    assert sample(joiner, "arm.left", {"q": [1, 2]}) == [2]


def test_nested_maps_and_ros_stamps():
    joiner = Joiner(Selections("ft.wrench.force", time="header.stamp"))
    header = {"stamp": {"sec": 3, "nanosec": 500_000_000}}
    message = {"header": header, "wrench": {"force": {"x": 1, "y": 2}, "torque": {"x": 3}}}
    assert sample(joiner, "ft", message) == [1, 2]
    assert joiner.t == 3.5
    message["wrench"]["force"] = {"y": 5, "x": 4}
    assert sample(joiner, "ft", message) == [4, 5]


@pytest.mark.parametrize(("time", "value"), [("t:ms", 1.8e12), ("a.t", 18 * 10**17), ("t", 1.8e9)])
def test_units_of_time(time, value):
    joiner = Joiner(Selections("a.v", time=time))
    joiner.push("a", {"v": 0, "t": value}, 0.0)
    assert joiner.t == pytest.approx(1.8e9)


def test_a_derivative_is_exact_for_a_ramp_at_uneven_times_and_outlives_a_nan():
    joiner = Joiner(Selections("d(a.v)"))
    assert sample(joiner, "a", {"v": 7.0}, 0.0) is None
    for i, t in enumerate(np.cumsum(np.random.default_rng(0).uniform(0, 0.01, 50))):
        x = sample(joiner, "a", {"v": np.nan if i == 9 else float(7 + 3 * t)}, t)
        assert x == (None if i == 9 else pytest.approx([3]))


def test_a_derivative_follows_a_sine_and_damps_noise():
    t = np.arange(2000) / 1000
    noisy = np.sin(3 * t) + np.random.default_rng(0).normal(0, 1e-3, len(t))
    joiner = Joiner(Selections("d(a.v),d(d(a.w))"))
    rows = zip(noisy.tolist(), np.sin(3 * t).tolist(), t, strict=True)
    x = np.array([sample(joiner, "a", {"v": v, "w": w}, at) for v, w, at in rows][100:])
    assert np.std(x[:, 0] - 3 * np.cos(3 * t[100:])) < 0.15  # unfiltered: 1.4
    assert np.std(x[:, 1] + 9 * np.sin(3 * t[100:])) < 0.5


@pytest.mark.parametrize("bad", [{}, {"v": [1]}, {"v": [1, None]}, {"v": [True, 2]}, {"v": "12"}])
def test_a_bad_message_changes_nothing(bad):
    joiner = Joiner(Selections("a.v"))
    joiner.push("a", {"v": [1, 2]}, 0.0)
    with pytest.raises(SignalError, match=r"a\.v"):
        joiner.push("a", bad, 0.0)
    assert joiner.sample()
    assert joiner.x.tolist() == [1, 2]


def test_a_field_that_never_arrives_is_named_with_those_that_did():
    joiner = Joiner(Selections("joints.qdd", "wrench.force"))
    with pytest.raises(SignalError):
        joiner.push("joints", {"q": [1, 2], "qd": [3, 4], "effort": 1}, 0.0)
    field, topic = joiner.missing()
    assert all(name in field for name in ("'joints.qdd'", "'joints.q'", "'joints.effort'"))
    assert "wrench.force never arrived" in topic


@pytest.mark.parametrize("no_label", [{}, {"f": None}, {"f": []}])
def test_a_message_without_its_label_is_predicted_and_not_learned(no_label):
    joiner = Joiner(Selections("a.v,b.v", "a.f"))
    joiner.push("b", {"v": 9}, 0.0)
    assert sample(joiner, "a", {"v": 0} | no_label) == [0, 9]
    assert "a.f" in joiner.missing()[0]
    for v in range(1, 5):
        assert sample(joiner, "a", {"v": v} | ({"f": [v, -v]} if v % 2 else no_label)) == [v, 9]
    assert labels(joiner) == [([1, 9], [1, -1], True), ([3, 9], [3, -3], True)]
    assert (joiner.unlabelled, joiner.stale, joiner.missing()) == (3, 0, [])
    with pytest.raises(SignalError, match="has 1 values, but had 2"):
        joiner.push("a", {"v": 5, "f": [1]}, 0.0)


def test_the_derivative_of_a_label_passes_over_messages_without_it():
    joiner = Joiner(Selections("a.v", "d(a.f)"))
    for i in range(7):
        joiner.push("a", {"v": i} | ({} if i % 3 else {"f": i}), i / 100)
    assert [y for _, (y,), _ in labels(joiner)] == pytest.approx([100, 100])


MESSAGE = {"s": 1, "one": [2], "v": [3, 4], "m": {"a": 5, "b": [6, 7]}, "rows": [[8], [9]]}
ITEMS = {"s": [1], "one": [2], "v": [3, 4], "v[1]": [4], "m": [5, 6, 7], "m.a": [5], "rows": [8, 9]}


@settings(deadline=None, derandomize=True)
@given(*[st.lists(st.sampled_from(list(ITEMS)), min_size=1, max_size=4)] * 2)
def test_any_fields_may_be_selected_in_any_order_and_twice(x, y):
    joiner = Joiner(Selections(*(",".join(f"a.{item}" for item in items) for items in (x, y))))
    inputs, label = ([value for item in items for value in ITEMS[item]] for items in (x, y))
    assert sample(joiner, "a", MESSAGE) == inputs
    assert labels(joiner) == [(inputs, label, True)]


def test_a_scalar_beside_its_own_derivative():
    joiner = Joiner(Selections("a.q,d(a.q)"))
    assert sample(joiner, "a", {"q": 1}, 0.0) is None
    assert sample(joiner, "a", {"q": 2}, 0.5) == [2, 2]


def test_a_query_must_be_as_wide_as_x():
    with pytest.raises(SignalError, match="--query has 1 values, but --x has 2"):
        Joiner(Selections("a.v", query="a.w")).push("a", {"v": [1, 2], "w": 1}, 0.0)
