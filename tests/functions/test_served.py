"""Function objects and their trainers in a real node, and the example."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm.interop import read_dlib, write_dlib
from streamllm.net import NodeProcess
from tests.models import FUNCTIONS, LEARNERS, stream


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_node_serves_it_with_label_and_score(name, tmp_path):
    function, X = FUNCTIONS[name](), stream(20, 0)[0]
    sl.save(function, tmp_path / "model")
    with NodeProcess("--model", tmp_path / "model") as node, node.client(timeout=30) as client:
        for x in X:
            answer = client.predict(x)
            assert_array_equal(answer.y, function.apply(x))
            verdict = function.predict(x) if function.labels else (None, None)
            assert (answer.fields.get("label"), answer.fields.get("score")) == verdict


def test_a_classifier_from_a_dlib_file_is_served_with_label_and_score(tmp_path):
    kind = write_dlib(sl.DecisionFunction([1], 0, sl.kernels.Linear(), [[2]]), tmp_path / "svm.dat")
    sl.save(read_dlib(tmp_path / "svm.dat", kind), tmp_path / "model")
    with NodeProcess("--model", tmp_path / "model") as node, node.client(timeout=30) as client:
        answers = [client.predict([x]).fields for x in (-1.0, 3.0)]
    assert [(answer["label"], answer["score"]) for answer in answers] == [(-1, -2), (1, 6)]


@pytest.mark.parametrize("name", ["kernel_rls", "kernel_centroid"])
def test_the_node_trains_it_and_keeps_a_snapshot(name, tmp_path):
    twin = LEARNERS[name]()
    X, Y = stream(200, twin.n_labels)
    sl.save(twin, tmp_path / "model")
    options = "--model", tmp_path / "model", "--snapshot", tmp_path / "snapshot"
    with NodeProcess(*options) as node, node.client(timeout=30) as client:
        assert_array_equal(client.replay(X, Y if twin.n_labels else None), twin.replay(X, Y))
    assert_array_equal(sl.load(tmp_path / "snapshot").apply(X), twin.apply(X))


def test_the_example_stops_for_the_collision_and_for_nothing_else():
    example = Path(__file__).parents[2] / "examples" / "06_collisions.py"
    report = subprocess.check_output([sys.executable, example], text=True)
    ran, planned, delay, force, unguarded = map(int, re.findall(r"-?\d+", report))
    assert ran == planned
    assert 0 < delay < 50
    assert force < unguarded
