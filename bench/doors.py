"""One model through each interface. Each function returns the seconds that every sample took.

A learner predicts and then learns each row; a function object only predicts. Each interface starts
from its own copy of the model. A clock reading is part of every single-sample time.
"""

import copy
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgpack
import numpy as np

import streamllm as sl
from bench.loops import time_applying, time_stepping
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


def method(model):
    return copy.deepcopy(model).step if isinstance(model, Learner) else model.apply


def compiled_loop(model, X, Y):
    seconds, out = np.zeros(len(X)), np.empty(model.n_outputs)
    loop = time_stepping if isinstance(model, Learner) else time_applying
    model = copy.deepcopy(model)
    loop(model.state, *columns(model, X, Y), out, seconds)
    return seconds


def python_call(model, X, Y):
    return time_calls(method(model), list(zip(*columns(model, X, Y), strict=True)))


def python_call_with_out(model, X, Y):
    outs = [np.empty(model.n_outputs)] * len(X)
    return time_calls(method(model), list(zip(*columns(model, X, Y), outs, strict=True)))


def batch(model, X, Y):
    """Per row, over one call."""
    out = np.ones((len(X), model.n_outputs))
    return time_calls(method(model), [(*columns(model, X, Y), out)]) / len(X)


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
