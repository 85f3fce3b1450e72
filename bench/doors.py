"""One model through each interface. Each function returns the seconds that every sample took.

A learner predicts and then learns each row, and is changed by it; a function object only predicts.
A clock reading is part of every single-sample time.
"""

import copy
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np

import streamllm as sl
from bench.loops import mean_applying, mean_stepping, time_applying, time_stepping
from bench.node_rig import our_node
from streamllm.model import Learner


def time_calls(call, rows):
    clock, seconds = time.perf_counter, np.empty(len(rows))
    for t, arguments in enumerate(rows):
        start = clock()
        call(*arguments)
        seconds[t] = clock() - start
    return seconds


def columns(model, X, Y):
    return (X, Y) if isinstance(model, Learner) else (X,)


def compiled_loop(model, X, Y):
    seconds, out = np.zeros(len(X)), np.empty(model.n_outputs)
    loop = time_stepping if isinstance(model, Learner) else time_applying
    loop(model.state, *columns(model, X, Y), out, seconds)
    return seconds


def compiled_mean(model, X, Y):
    """Per row, with the clock read only before and after the whole loop."""
    loop = mean_stepping if isinstance(model, Learner) else mean_applying
    return np.array([loop(model.state, *columns(model, X, Y), np.empty(model.n_outputs))])


def python_call(model, X, Y, out=None):
    """The calls are written out, as a user's are: `call(*arguments)` takes a slower way."""
    clock, seconds, learns = time.perf_counter, np.empty(len(X)), isinstance(model, Learner)
    for t, (x, y) in enumerate(zip(X, Y, strict=True)):
        start = clock()
        model.step(x, y, out=out) if learns else model.apply(x, out=out)
        seconds[t] = clock() - start
    return seconds


def python_call_with_out(model, X, Y):
    return python_call(model, X, Y, np.empty(model.n_outputs))


def python_mean(model, X, Y):
    """Per row, of calls with `out=`. Python's `for` counts, and no clock does."""
    rows, out = list(zip(X, Y, strict=True)), np.empty(model.n_outputs)
    learns, start = isinstance(model, Learner), time.perf_counter()
    for x, y in rows:
        model.step(x, y, out=out) if learns else model.apply(x, out=out)
    return np.array([time.perf_counter() - start]) / len(X)


def batch(model, X, Y):
    """Per row, over one call."""
    method = model.step if isinstance(model, Learner) else model.apply
    out = np.ones((len(X), model.n_outputs))
    return time_calls(method, [(*columns(model, X, Y), out)]) / len(X)


def in_turns(doors, model, X, Y, n_rows, n_turns):
    """For each door, its times as (turns, samples). The model ends as it began.

    The doors take turns on every `n_rows` rows, in an order that rotates. Each starts from the same
    state in the same memory: a copy lies differently in the caches, and takes another time.
    """

    def bookmark():
        if not isinstance(model, Learner):
            return lambda: None
        saved = copy.deepcopy(model)
        return lambda: saved.copy_to(model)

    rewind_all, times, order = bookmark(), {door: [] for door in doors}, deque(doors)
    for _ in range(n_turns):
        for start in range(0, len(X), n_rows):
            rewind, rows = bookmark(), slice(start, start + n_rows)
            for door in order:
                rewind()
                times[door].append(door(model, X[rows], Y[rows]))
            order.rotate()
        rewind_all()
    return [np.concatenate(times[door]).reshape(n_turns, -1) for door in doors]


def node(model, X, Y):
    """Round trips on loopback tcp, one each millisecond."""
    labelled = isinstance(model, Learner) and model.n_labels
    messages = [
        msgpack.packb({"x": x, "y": y} if labelled else {"x": x})
        for x, y in zip(X.tolist(), Y.tolist(), strict=True)
    ]
    with TemporaryDirectory() as folder:
        sl.save(model, path := Path(folder, "model"))
        with our_node("--model", path, first={"x": X[0].tolist()}) as line:
            return line.round_trips(messages, 1e-3)


def command_line(model, X, Y):
    """One whole `streamllm replay` of an npz file: the process, and not a sample."""
    with TemporaryDirectory() as folder:
        sl.save(model, Path(folder, "model"))
        np.savez(
            Path(folder, "log.npz"), x=X, y=np.resize(Y if Y.size else X, (len(X), model.n_outputs))
        )
        command = ["-m", "streamllm", "replay", "log.npz", "--x", "x", "--y", "y"]
        command += ["--from", "model", "--holdout", "0", "--json"]
        if not (isinstance(model, Learner) and model.n_labels):
            command.append("--score-only")
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - start
