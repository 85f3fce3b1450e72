"""From process start to first prediction, and the time to save and load.

Cold is a process with an empty cache; warm is the best of five more. Saving is `sl.save` into
memory-backed /dev/shm, where a sync costs nothing. The models have 21 inputs and 7 outputs.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import streamllm as sl
from bench import functions
from bench.doors import time_calls
from bench.node_rig import trained_model
from bench.timing import print_table

PROGRAM = "import sys, streamllm as sl; sl.load(sys.argv[1]).apply([0.0] * 21)"
MODELS = {
    "AdaptiveLLM": trained_model,
    "LLM": lambda: sl.LLM(21, 7, 256, [(0, 1)] * 21),
    "DecisionFunction": functions.function_objects(21, 500)["Decision, radial basis"],
    "KernelRLS": functions.trainers(21, 100)["KernelRLS"],
}


def measure(name, model):
    with TemporaryDirectory(dir="/dev/shm") as folder:
        path, environment = Path(folder, "model"), os.environ | {"NUMBA_CACHE_DIR": folder}
        saves = time_calls(sl.save, [(model, path)] * 50) * 1e3
        loads = time_calls(sl.load, [(path,)] * 50) * 1e3
        command = [sys.executable, "-c", PROGRAM, path]
        starts = time_calls(lambda: subprocess.run(command, env=environment, check=True), [()] * 6)
        spreads = [f"{sorted(times)[25]:.2f} / {times.max():.2f}" for times in (saves, loads)]
        return [name, starts[0], starts[1:].min(), path.stat().st_size / 1e6, *spreads]


if __name__ == "__main__":
    print_table(
        ["Model", "Cold, s", "Warm, s", "Snapshot, MB", "Save, ms (median / max)", "Load, ms"],
        (measure(name, new()) for name, new in MODELS.items()),
    )
