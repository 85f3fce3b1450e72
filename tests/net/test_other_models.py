"""The node knows only the model protocol."""

import numpy as np

import streamllm as sl
from streamllm.net import NodeProcess
from tests.models import LEARNERS, decision, stream
from tests.net.nodes import Wire, refusal

X, Y = stream(100, 1)


def test_a_classifier_answers_with_its_label_and_learns_nothing(folder):
    sl.save(function := decision(), folder / "f")
    assert "does not learn" in refusal(folder, "--model", folder / "f", "--snapshot", folder / "s")
    with NodeProcess("--model", folder / "f") as node, node.client(timeout=30) as client:
        for x, y in zip(X, Y, strict=True):
            answer = client.predict(x, y)
            assert (answer.fields["label"], answer.fields["score"]) == function.predict(x)
            assert np.array_equal(answer.residual, y - function(x))
        node.control.swap(node.control.fetch())
        assert np.array_equal(client.replay(X), function.apply(X))
        assert client.status()["trained"] == 0


def test_an_unsupervised_learner_learns_every_sample_that_it_may(folder):
    sl.save(twin := LEARNERS["kernel_centroid"](), folder / "s")
    with NodeProcess("--snapshot", folder / "s") as node, node.client(timeout=30) as client:
        assert np.array_equal(client.replay(X), twin.replay(X))
    options = "--snapshot", folder / "s", "--x", "arm.q", "--learn-if", "arm.free"
    with NodeProcess(*options) as node, Wire(node) as wire:
        for row, x in enumerate(X):
            wire.send("arm", q=x, free=row < 50)
        answers = [answer["y"] for answer in wire.predictions()]
    assert np.array_equal(answers, np.vstack([twin.replay(X[:50]), twin.apply(X[50:])]))
