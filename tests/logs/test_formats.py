import json
import struct
import subprocess
import sys

import h5py
import msgpack
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from google.protobuf.duration_pb2 import Duration
from mcap.writer import Writer
from mcap_protobuf.writer import Writer as ProtobufWriter
from rosbags.highlevel import AnyReader

from streamllm.errors import SettingError, StreamllmError
from streamllm.logs import LogError, open_log
from streamllm.logs.contents import contents
from streamllm.logs.recording import OPENING, entry
from tests.logs.reading import arm, read, write_bag

Q, TAU = arm(100)


def npz(path):
    with path.open("wb") as file:
        objects = np.array([{}, {}], object)
        np.savez_compressed(file, q=Q.astype(">f8"), tau=TAU.T, dt=0.1, notes=objects)


def matlab(path):
    with path.open("wb") as file:
        scipy.io.savemat(file, {"gain": 2.0, "q": Q, "tau": {"a": TAU[:, 0], "b": TAU[:, 1:]}})


def matlab_hdf5(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["q"], file["tau"] = Q.T, TAU.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def parquet(path):
    columns = {"q": Q.tolist(), "tau": [{"a": a, "b": b} for a, b in TAU], "mode": ["run"] * 100}
    pq.write_table(pa.table(columns), path, row_group_size=30)


def recording(path):
    payloads = [
        msgpack.packb({"q": q.tobytes(), "tau": [*tau]}) for q, tau in zip(Q, TAU, strict=True)
    ]
    path.write_bytes(OPENING + b"".join(entry(0.0, "sample", payload) for payload in payloads))


def mcap_json(path):
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=1000)
        writer.start()
        channel = writer.register_channel("sample", "json", 0)
        for i, (q, tau) in enumerate(zip(Q.tolist(), TAU.tolist(), strict=True)):
            writer.add_message(channel, i, json.dumps({"q": q, "tau": tau}).encode(), i)
        writer.finish()


WRITERS = [npz, matlab, matlab_hdf5, parquet, recording, mcap_json]


@pytest.mark.parametrize("write", WRITERS)
def test_each_format_gives_the_values_that_were_saved(tmp_path, write):
    write(tmp_path / "log")
    got = read(tmp_path / "log", "q", "tau")
    np.testing.assert_array_equal(got.x, Q)
    np.testing.assert_array_equal(got.y, TAU)
    assert (got.inputs, got.skipped) == (("q[0]", "q[1]"), 0)


@pytest.mark.parametrize("write", WRITERS)
def test_a_cut_file_gives_its_first_rows_and_says_so_or_is_refused(tmp_path, write):
    write(path := tmp_path / "log")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    if write in (recording, mcap_json):
        got = read(path, "q", "tau")
        np.testing.assert_array_equal(got.x, Q[: max(len(got.x), 30)])
        assert "cut off" in got.first_skipped
    else:
        with pytest.raises(LogError, match="cannot be read"):
            read(path, "q", "tau")


def test_arrays_of_different_lengths_are_refused(tmp_path):
    np.savez(tmp_path / "log.npz", q=Q, tau=TAU[1:])
    with pytest.raises(LogError, match=r"99 rows, but q.0. has 100"):
        read(tmp_path / "log.npz", "q", "tau")


def test_a_bare_array_has_numbered_columns(tmp_path):
    np.save(tmp_path / "log.npy", np.hstack([Q, TAU]))
    np.testing.assert_array_equal(read(tmp_path / "log.npy", ":2", "2:").y, TAU)


def test_simulinks_structure_with_time(tmp_path):
    rotations = np.random.default_rng(0).normal(size=(100, 3, 3))
    signals = [(Q, "q"), (np.moveaxis(rotations, 0, -1), "R")]
    out = {"time": Q[:, 0], "signals": np.array(signals, [("values", "O"), ("label", "O")])}
    scipy.io.savemat(tmp_path / "log.mat", {"out": out})
    got = read(tmp_path / "log.mat", "out.signals[0].values", "out.signals[1].values")
    np.testing.assert_array_equal(got.x, Q)
    np.testing.assert_array_equal(got.y, rotations.reshape(100, 9))


def test_a_parquet_list_that_begins_late(tmp_path):
    columns = {"q": [None] * 1500 + Q.tolist(), "f": np.arange(1600.0)}
    pq.write_table(pa.table(columns), tmp_path / "log")
    np.testing.assert_array_equal(read(tmp_path / "log", "q", "f").x, Q)


def test_parquet_nulls_short_lists_timestamps_and_text(tmp_path):
    columns = {
        "at": pa.array([0, 10, 20, 30], pa.timestamp("ms")),
        "q": [[1, 2], None, [9], [3, 4]],
        "f": [5.0, 6.0, None, 7.0],
        "mode": ["1", "2", "3", "4"],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "log.parquet")
    alone, joined = read(path, "q", "f"), read(path, "q", "f", time="at")
    assert (alone.x.tolist(), alone.skipped) == ([[1, 2], [3, 4]], 2)
    assert (joined.x.tolist(), joined.t.tolist()) == ([[1, 2], [1, 2], [3, 4]], [0, 0.01, 0.03])
    with pytest.raises(LogError, match="mode holds string"):
        read(path, "mode", "f")


def bag_file(folder, kind):
    if kind == "ros1 in mcap":
        with AnyReader([bag_file(folder, "ros1")]) as bag, (folder / "a.mcap").open("wb") as file:
            writer, channels = Writer(file), {}
            writer.start("ros1")
            for c in bag.connections:
                name = c.msgtype.replace("/msg", "")
                schema = writer.register_schema(name, "ros1msg", c.msgdef.data.encode())
                channels[c.id] = writer.register_channel(c.topic, "ros1", schema)
            for c, t, data in bag.messages():
                writer.add_message(channels[c.id], t, bytes(data), t)
            writer.finish()
        return folder / "a.mcap"
    storage, _, suffix = kind.partition(" ")
    path = write_bag(folder / ("run.bag" if kind == "ros1" else "run"), Q, TAU, storage)
    return next(path.glob(f"*{suffix}")) if suffix else path


@pytest.mark.parametrize(
    "kind", ["ros1", "sqlite3", "sqlite3 .db3", "mcap", "mcap .mcap", "ros1 in mcap"]
)
def test_late_labels_in_a_bag_meet_the_joints_of_their_stamp(tmp_path, kind):
    path = bag_file(tmp_path, kind)
    got = read(
        path, "/joint_states.position[knee,hip]", "ft.wrench.force[0:2]", time="header.stamp"
    )
    np.testing.assert_array_equal(got.x, Q[::2, ::-1])
    np.testing.assert_array_equal(got.y, TAU[::2])
    assert got.inputs == ("joint_states.position[knee]", "joint_states.position[hip]")
    by_arrival = read(path, "joint_states.position", "ft.wrench.force.x")
    np.testing.assert_array_equal(by_arrival.x[:-1], Q[3::2])


def test_a_topic_or_field_that_a_bag_lacks_gets_the_nearest_names(tmp_path):
    path = bag_file(tmp_path, "ros1")
    with pytest.raises(SettingError, match="nearest names are '/joint_states'"):
        read(path, "joint_state.position", "ft.wrench")
    with pytest.raises(StreamllmError, match=r"nearest names are 'joint_states.position'"):
        read(path, "joint_states.positon", "ft.wrench")


IDL = """\
{rule}
IDL: robot/msg/Joint
#include "robot/msg/Drive.idl"

module robot {{
  module msg {{
    typedef double double__2[2];
    @verbatim (language="comment", text="One joint")
    struct Joint {{
      double__2 q;
      robot::msg::Drive drive;
    }};
  }};
}};
{rule}
IDL: robot/msg/Drive
// generated from rosidl_adapter/resource/msg.idl.em
module robot {{ module msg {{ struct Drive {{ sequence<double> tau; }}; }}; }};
""".format(rule="=" * 80)


def test_an_mcap_file_with_its_types_in_idl(tmp_path):
    with (tmp_path / "log.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schema = writer.register_schema("robot/msg/Joint", "ros2idl", IDL.encode())
        channel = writer.register_channel("/joint", "cdr", schema)
        for i, (q, tau) in enumerate(zip(Q, TAU, strict=True)):
            writer.add_message(channel, i, b"\0\1\0\0" + struct.pack("<2dI4x2d", *q, 2, *tau), i)
        writer.finish()
    got = read(tmp_path / "log.mcap", "joint.q", "joint.drive.tau")
    np.testing.assert_array_equal(np.hstack([got.x, got.y]), np.hstack([Q, TAU]))


def test_a_topic_that_cannot_be_decoded_is_listed_and_named_with_the_cause(tmp_path):
    with (tmp_path / "log.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        for topic, encoding in [("a", "flatbuffer"), ("b", "json")]:
            writer.add_message(writer.register_channel(topic, encoding, 0), 0, b'{"q": 1}', 0)
        writer.finish()
    a, b = contents(open_log(tmp_path / "log.mcap"))
    assert ("flatbuffer" in a["note"], b["name"]) == (True, "b.q")
    with pytest.raises(LogError, match="a cannot be decoded: its encoding is 'flatbuffer'"):
        read(tmp_path / "log.mcap", "a.q", "b.q")


def test_protobuf_fields_at_their_default_are_zero(tmp_path):
    with ProtobufWriter(str(tmp_path / "log.mcap")) as writer:
        for i in range(3):
            writer.write_message("d", Duration(seconds=i, nanos=2 * i), i, i)
    got = read(tmp_path / "log.mcap", "d.seconds", "d.nanos")
    assert np.hstack([got.x, got.y]).tolist() == [[0, 0], [1, 2], [2, 4]]


def test_bad_messages_are_counted(tmp_path):
    maps = [{"q": 1, "f": 2}, {"q": None, "f": 2}, [1], {"q": 1, "f": float("inf")}]
    entries = [entry(float(i), "a", msgpack.packb(c)) for i, c in enumerate(maps)]
    (tmp_path / "log").write_bytes(OPENING + b"".join(entries))
    got = read(tmp_path / "log", "a.q", "a.f")
    assert (len(got.x), got.skipped) == (1, 3)
    assert got.first_skipped == "a at 1.000 s: a.q is nil, but must be a number"


def test_messages_without_a_label_are_counted_and_a_misspelled_one_is_named(tmp_path):
    maps = [{"q": 1}, {"q": 2, "tau": 3}, {"q": 4}]
    entries = [entry(0.0, "a", msgpack.packb(content)) for content in maps]
    (tmp_path / "log").write_bytes(OPENING + b"".join(entries))
    got = read(tmp_path / "log", "a.q", "a.tau")
    assert (got.x.tolist(), got.y.tolist(), got.unlabelled, got.skipped) == ([[2]], [[3]], 2, 0)
    with pytest.raises(LogError, match=r"nothing is named 'a\.tua'"):
        read(tmp_path / "log", "a.q", "a.tua")


def test_a_bag_under_another_name_says_which_it_needs(tmp_path):
    with pytest.raises(LogError, match=r"must be named \*\.bag"):
        open_log(bag_file(tmp_path, "ros1").rename(tmp_path / "run.bag.active"))


def test_a_folder_that_is_no_bag_is_refused(tmp_path):
    with pytest.raises(LogError, match=r"metadata.yaml"):
        open_log(tmp_path)


@pytest.mark.parametrize(
    ("name", "x", "y", "rows", "skipped"),
    [
        ("tiago_effort.csv", "*arm_?_joint_effort[1:]", "- arm_1_joint_effort", 8022, 0),
        ("icubdyn_test.dat", "0:12", "12:18", 5000, 0),
        ("DATA_EMPS.mat", "qg,qm", "vir", 24841, 0),
        ("fake_joints.csv", "field.position*", "field.effort*", 2725, 0),
        ("rosbag2_test_0.db3", "imu.orientation,pose.pose.position", "battery.voltage", 1565, 0),
    ],
)
def test_published_logs(shared, name, x, y, rows, skipped):
    got = read(shared / "logs" / name, x, y)
    assert (len(got.x), got.skipped) == (rows, skipped)


def test_a_published_sparse_export(shared):
    table = np.genfromtxt(shared / "logs/turtle.csv", delimiter=",", skip_header=1)
    inputs, labels = (table[np.isfinite(table[:, column])] for column in (1, 10))
    newest = np.searchsorted(inputs[:, 0], labels[:, 0], side="right") - 1
    fresh = (newest >= 0) & (labels[:, 0] - inputs[newest, 0] < 0.1005)
    got = read(shared / "logs/turtle.csv", "/turtle1/cmd_vel", "/turtle2/cmd_vel/linear/x")
    np.testing.assert_array_equal(got.x, inputs[newest[fresh], 1:7])
    assert got.skipped == (~fresh).sum()


def test_recorded_late_labels_are_paired_by_id(tmp_path):
    messages = []
    for i in range(30):
        messages += [("sample", {"id": i, "x": [i]}), ("label", {"id": i - 5, "y": [i - 5]})]
    entries = [entry(0.0, topic, msgpack.packb(message)) for topic, message in messages]
    (tmp_path / "log").write_bytes(OPENING + b"".join(entries))
    got = read(tmp_path / "log", "sample.x", "label.y", time="id")
    assert got.x.tolist() == got.y.tolist() == [[i] for i in range(25)]


def test_one_huge_row_group_is_not_read_whole(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 4_000_000))
    pq.write_table(pa.table(list(values), ["q", "f"]), tmp_path / "log", row_group_size=10**7)
    code = (
        "import sys, pathlib, pyarrow, streamllm.logs as logs\n"
        "for block in logs.open_log(pathlib.Path(sys.argv[1])).blocks([(0, 'number')]): pass\n"
        "print(pyarrow.default_memory_pool().max_memory())"
    )
    peak = subprocess.check_output([sys.executable, "-c", code, tmp_path / "log"])
    assert int(peak) < values.nbytes / 4
