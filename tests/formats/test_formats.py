"""Snapshots of every format open whole. make.py wrote the files, each with its own release."""

import gzip
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest

import streamllm as sl
from streamllm.net import NodeProcess
from streamllm.snapshot import VERSION
from tests.formats.make import stream
from tests.test_snapshot import sealed

FORMATS = range(1, VERSION + 1)
X, Y = stream(40, 2, 1.0)


def written(name, version):
    """The snapshot's bytes, and what its model answered."""
    stem = Path(__file__).with_name(f"{name}_{version}")
    data = gzip.decompress(stem.with_suffix(".gz").read_bytes())
    return data, np.loadtxt(stem.with_suffix(".txt"), ndmin=2)


def error(predictions):
    return np.mean((predictions - Y) ** 2)


@pytest.mark.parametrize("version", FORMATS)
def test_an_llm_answers_as_it_did(version):
    data, answers = written("llm", version)
    np.testing.assert_allclose(sl.loads(data).apply(X), answers, rtol=1e-12)


@pytest.mark.parametrize("version", FORMATS)
def test_an_adaptive_llm_keeps_its_settings_and_its_skill(version):
    data, answers = written("adaptive", version)
    model = sl.loads(data)
    assert (model.input_names, model.output_names) == (("q", "qd"), ("torque",))
    assert (model.max_units, model.adaptivity) == (24, 0.45)
    assert np.array_equal(model.limits, [[-5], [np.inf]])
    assert model.summary()["changes"] == 1
    assert error(model.apply(X)) < 1.2 * error(answers)
    assert (model.novelty(X) < 1).all()
    assert np.mean(abs(Y - model.apply(X)) < 2 * model.std(X)) > 0.9
    assert sl.dumps(sl.loads(sl.dumps(model))) == sl.dumps(model)
    for seed in range(3, 13):  # The samples from before the payload must not pull it back.
        model.train(*stream(100, seed, 1.0))
        assert error(model.apply(X)) < 3 * error(answers)


def test_a_trainer_of_another_version_is_rebuilt_around_the_same_function():
    data, _ = written("adaptive", VERSION)
    fields = msgpack.unpackb(data)
    fields["state"]["trainer"] = {"version": 99}
    rebuilt = sl.loads(sealed(fields))
    kept = msgpack.unpackb(sl.dumps(rebuilt))["state"]
    assert all(kept[part] == fields["state"][part] for part in ("settings", "function", "samples"))
    before = error(rebuilt.apply(X))
    rebuilt.train(*stream(3_000, 3, 1.0))
    assert error(rebuilt.apply(X)) < before


def test_a_node_resumes_from_format_1_and_keeps_the_original(tmp_path):
    data, path = written("adaptive", 1)[0], tmp_path / "arm.msgpack"
    path.write_bytes(data)
    with NodeProcess("--snapshot", path) as node, node.client(timeout=30) as client:
        assert np.array_equal(client.replay(X, Y), sl.loads(data).replay(X, Y))
    assert msgpack.unpackb(path.read_bytes())["version"] == VERSION
    assert data in [file.read_bytes() for file in tmp_path.glob("arm.msgpack.?")]


def test_the_files_of_each_release_open(shared):
    subprocess.run([sys.executable, shared / "released" / "check.py"], check=True)
