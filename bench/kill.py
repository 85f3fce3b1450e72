"""What is left after kill -9 at a random moment.

    python -m bench.kill [TRIALS]

A node with 21 inputs and 7 outputs learns a stream at up to 1 kHz, with a snapshot interval of
0.2 s, and is killed after 0.2 to 0.6 s. Its snapshot must load, and must equal to the bit a model
in this process that has learned some first part of the same samples. Its age is the time from the
answer to the first sample that it lacks to the kill. The next trial resumes from it.
The default is 25 trials, and 200 take a few minutes.
"""

import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import streamllm as sl
from bench.node_rig import arm_stream, trained_model
from bench.timing import print_table
from streamllm.net import NodeProcess

INTERVAL = 0.2


def trial(node, client, path, X, Y, seconds):
    """The snapshot's age, or NaN if it is no state that the model had; and if a write was cut."""
    twin, answered_at = sl.load(path), []
    client.status()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        client.predict(X[len(answered_at)], Y[len(answered_at)])
        answered_at.append(time.monotonic())
        time.sleep(1e-3)
    killed_at = time.monotonic()
    node.stop(signal.SIGKILL)
    cut = any(path.parent.glob(".*.tmp"))
    left = sl.load(path)
    expected = left.apply(X[0])
    for row, moment in enumerate([*answered_at, killed_at]):
        if np.array_equal(twin.apply(X[0]), expected) and sl.dumps(twin) == path.read_bytes():
            return killed_at - moment, cut
        twin.train(X[row], Y[row])
    return np.nan, cut


def main(trials=25):
    rng, (X, Y), results = np.random.default_rng(0), arm_stream(100_000), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snapshot")
        sl.save(trained_model(), path)
        options = "--snapshot", path, "--snapshot-interval", INTERVAL
        with NodeProcess(*options) as node, node.client(timeout=30) as client:
            for first in rng.integers(0, len(X) - 1000, int(trials)):
                seconds = rng.uniform(INTERVAL, 3 * INTERVAL)
                results.append(trial(node, client, path, X[first:], Y[first:], seconds))
                node.start()
    ages, cut = np.transpose(results)
    exact = np.isfinite(ages).sum()
    print_table(
        ["Kills", "in a write", "loaded and exact", "interval, s", "median age, s", "oldest, s"],
        [[len(ages), int(cut.sum()), exact, INTERVAL, np.nanmedian(ages), np.nanmax(ages)]],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
