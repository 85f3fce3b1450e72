"""Shared by the tests of logs."""

from types import SimpleNamespace

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from streamllm.logs import open_log, samples_of
from streamllm.signals import Selections

EPOCH = 1_700_000_000 * 10**9


def read(path, x, y, **options):
    """All of a log's samples, with their names and the tally."""
    samples = samples_of(open_log(path), Selections(x, y, **options))
    t, x, y = zip(*(chunk for chunk in samples if len(chunk.t)), strict=True)
    names = {"inputs": samples.input_names, "outputs": samples.output_names}
    arrays = {"t": np.concatenate(t), "x": np.vstack(x), "y": np.vstack(y)}
    return SimpleNamespace(**arrays, **names, **vars(samples.tally))


def arm(rows, seed=0):
    """Two joints that wander, and a torque on each."""
    rng = np.random.default_rng(seed)
    q = np.sin(np.arange(rows)[:, None] * [0.031, 0.047] + rng.uniform(0, 6, 2))
    return q, np.sin(2 * q) + q[:, ::-1] ** 2 + rng.normal(0, 0.01, q.shape)


def write_csv(path, q, tau):
    np.savetxt(path, np.hstack([q, tau]), delimiter=",", header="q1,q2,tau1,tau2", comments="")
    return path


def write_bag(path, q, tau, kind):
    """Joints at 100 Hz, and a wrench at 50 Hz that arrives 35 ms after its stamp."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)

    def new(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    events = []
    for i in range(len(q)):
        t = EPOCH + i * 10**7
        stamp = new("builtin_interfaces/Time", *divmod(t, 10**9))
        header = new("std_msgs/Header", *[i] * (kind == "ros1"), stamp, "")
        joints = new("sensor_msgs/JointState", header, ["hip", "knee"], q[i], q[i, :0], tau[i])
        events.append((t, "/joint_states", joints))
        if i % 2 == 0:
            force = new("geometry_msgs/Vector3", *tau[i], float(i))
            wrench = new("geometry_msgs/Wrench", force, force)
            events.append(
                (t + 35 * 10**6, "/ft", new("geometry_msgs/WrenchStamped", header, wrench))
            )

    if kind == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[kind.upper()]
        writer, serialize = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin),
            store.serialize_cdr,
        )
    with writer:
        connections = {}
        for t, topic, message in sorted(events, key=lambda event: event[0]):
            name = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            writer.write(connections[topic], t, serialize(message, name))
    return path
