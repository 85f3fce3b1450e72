"""From a bag of JointState messages to a warm node, with one TOML file. Needs the `ros` extra.

It writes two bags of a simulated arm into a temporary folder, and there does this:

    streamllm replay monday --config arm.toml
    streamllm node --config arm.toml
    streamllm publish tuesday --config arm.toml --speed 10

`publish` stands in for the robot. The node predicts well from its first message on.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from streamllm.net import NodeProcess
from streamllm.net.messages import decode
from streamllm.net.sockets import Subscriber

RATE = 200  # Hz


def simulate(seconds, seed):
    """Positions, velocities and torques of a two-link arm that wanders under gravity."""
    rng = np.random.default_rng(seed)
    speeds = rng.uniform(0.5, 2.5, (4, 1, 2))
    phases = speeds * np.arange(seconds * RATE)[:, None] / RATE + rng.uniform(0, 6, (4, 1, 2))
    q = 0.4 * np.sin(phases).sum(0)
    qd = 0.4 * (speeds * np.cos(phases)).sum(0)
    qdd = -0.4 * (speeds**2 * np.sin(phases)).sum(0)
    forearm = 4 * np.cos(q.sum(1))
    gravity = np.c_[9 * np.cos(q[:, 0]) + forearm, forearm]
    tau = qdd @ [[1.2, 0.3], [0.3, 0.4]] + gravity + 0.5 * np.tanh(5 * qd)
    return q, qd, tau + rng.normal(0, 0.02, tau.shape)


def write_bag(path, motion):
    store = get_typestore(Stores.ROS2_HUMBLE)
    kind = "sensor_msgs/msg/JointState"
    with Writer(path, version=9) as bag:
        connection = bag.add_connection("/joint_states", kind, typestore=store)
        for i, values in enumerate(zip(*motion, strict=True)):
            nanoseconds = i * 10**9 // RATE
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "")
            message = store.types[kind](header, ["shoulder", "elbow"], *values)
            bag.write(connection, nanoseconds, store.serialize_cdr(message, kind))


def streamllm(*words):
    subprocess.run([sys.executable, "-m", "streamllm", *map(str, words)], check=True)


def first_residuals(folder, *options):
    """Start a node, play Tuesday's bag to it, and collect its errors."""
    with NodeProcess(*options) as node, Subscriber([node.pub], ["prediction"]) as predictions:
        streamllm("publish", folder / "tuesday", "--to", node.sub, "--speed", 10)
        residuals = []
        while received := predictions.receive(timeout=2):
            if residual := decode(received[1]).get("residual"):
                residuals.append(residual)
    return np.array(residuals)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = shutil.copy(Path(__file__).with_suffix(".toml"), folder / "arm.toml")
        write_bag(folder / "monday", simulate(seconds=120, seed=0))
        write_bag(folder / "tuesday", tuesday := simulate(seconds=5, seed=1))

        streamllm("replay", folder / "monday", "--config", config)
        residuals = first_residuals(folder, "--config", config)

    print(f"\nThe node answered {len(residuals)} of Tuesday's {len(tuesday[2])} messages.")
    print(f"RMSE of its first 20: {np.sqrt(np.mean(residuals[:20] ** 2)):.2f} Nm")
    print(f"RMS of the torques:   {np.sqrt(np.mean(tuesday[2] ** 2)):.2f} Nm")


if __name__ == "__main__":
    main()
