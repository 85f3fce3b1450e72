"""Writes this folder's files in the installed release's format: python tests/formats/make.py"""

import gzip
from pathlib import Path

import numpy as np

import streamllm as sl
from streamllm.snapshot import VERSION


def stream(n, seed, payload):
    X = np.random.default_rng(seed).uniform(-1, 1, (n, 2))
    return X, np.sin(2 * X[:, :1]) + X[:, 1:] ** 2 + payload


if __name__ == "__main__":
    adaptive = sl.AdaptiveLLM(2, 1, 24, limits=(-5, np.inf), adaptivity=0.45)
    adaptive.bind_names(["q", "qd"], ["torque"])
    adaptive.train(*stream(2_500, 0, 0.0))
    adaptive.train(*stream(1_000, 1, 1.0))
    llm = sl.LLM(2, 1, 4, [(-1, 1)] * 2)
    llm.train(*stream(200, 0, 1.0))
    for name, model in {"adaptive": adaptive, "llm": llm}.items():
        stem = Path(__file__).with_name(f"{name}_{VERSION}")
        stem.with_suffix(".gz").write_bytes(gzip.compress(sl.dumps(model), mtime=0))
        np.savetxt(stem.with_suffix(".txt"), model.apply(stream(40, 2, 1.0)[0]))
