"""Whether reading a log keeps up with learning from it, and in how much memory.

    python -m bench.replay [ROWS]        500,000 rows by default; 10,000,000 need 6 GB of disk

The log is a simulated arm: a time, 21 inputs and 7 noisy outputs, 100,000 distinct rows repeated.
Each figure comes from a process of its own, in CPU time, on one core:

    read     parsing, joining and checking every row
    learn    `AdaptiveLLM.replay` on the same rows, already in memory
    replay   all that `streamllm replay` does, scoring included; its peak resident memory is shown
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import streamllm as sl
from bench.timing import print_table
from streamllm.logs import open_log, samples_of
from streamllm.logs.replay import Settings, replay_log
from streamllm.signals import Selections

BLOCK = 100_000
NAMES = ["t", *(f"x{i}" for i in range(21)), *(f"y{j}" for j in range(7))]


def block():
    rng = np.random.default_rng(0)
    t, speeds = np.arange(BLOCK)[:, None] / 1000, rng.uniform(0.3, 2, 7)
    q, qd = np.sin(speeds * t), speeds * np.cos(speeds * t)
    qdd = -(speeds**2) * q
    tau = 10 * np.sin(q.cumsum(1)) + qdd * (2 + np.cos(q)) + np.tanh(5 * qd)
    return np.hstack([t, q, qd, qdd, tau + rng.normal(0, 0.05, tau.shape)])


def write(path, style, repeats):
    if style is None:
        table = pa.table(list(block().T), names=NAMES)
        with pq.ParquetWriter(path, table.schema) as writer:
            for _ in range(repeats):
                writer.write_table(table)
        return
    digits, delimiter = style
    np.savetxt(path, block(), digits, delimiter)
    rows = path.read_bytes()
    with path.open("wb") as file:
        file.writelines([delimiter.join(NAMES).encode() + b"\n", *[rows] * repeats])


def measure(job, path, selections, repeats):
    """Microseconds a row, and the peak memory in MiB."""
    model = sl.AdaptiveLLM(21, 7)
    x, y = map(np.ascontiguousarray, np.hsplit(block()[:, 1:], [21])) if job == "learn" else (0, 0)
    next(iter(samples_of(open_log(path), selections)))  # imports and compiles
    start = time.process_time()
    if job == "read":
        rows = sum(len(chunk.x) for chunk in samples_of(open_log(path), selections))
    elif job == "learn":
        rows = sum(len(model.replay(x, y)) for _ in range(repeats))
    else:
        rows = replay_log(path, Settings(selections)).report["rows"]
    assert rows == repeats * BLOCK
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (time.process_time() - start) / rows * 1e6, peak


def main(rows=500_000):
    repeats = max(rows // BLOCK, 1)
    cases = [
        ("Parquet", None, None),
        ("CSV, 6 decimals", ("%.6f", ","), None),
        ("CSV, 6 decimals, joined by --time", ("%.6f", ","), "t"),
        ("CSV, 17 digits", ("%.17g", ","), None),
        ("aligned text", ("%11.6f", " "), None),
    ]
    table, learn = [], None
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as folder, processes:
        path = Path(folder, "log")
        for name, style, clock in cases:
            processes.apply(write, (path, style, repeats))
            arguments = path, Selections("x*", "y*", time=clock), repeats
            learn = learn or processes.apply(measure, ("learn", *arguments))[0]
            read, _ = processes.apply(measure, ("read", *arguments))
            table.append([name, read, learn, *processes.apply(measure, ("replay", *arguments))])
    log = f"{repeats * BLOCK:,} rows"
    print_table([log, "read, us a row", "learn, us a row", "replay, us a row", "peak MiB"], table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
