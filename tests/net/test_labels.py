import numpy as np
import pytest

from tests.models import llm, stream
from tests.net.nodes import eventually

X, Y = stream(300, 2)


def test_late_labels_give_the_bits_and_the_error_of_a_delayed_replay(client):
    answers = []
    for t, x in enumerate(X):
        answers.append(client.predict(x))
        if t >= 7:
            client.label(answers[t - 7].id, Y[t - 7])
    published = np.array([answer.y for answer in answers])
    assert np.array_equal(published, llm().replay(X, Y, delay=7))
    rmse = np.sqrt(np.mean((Y - published)[:-7] ** 2, 0))
    assert client.status()["rmse"] == pytest.approx(rmse)


def test_reordered_doubled_and_missing_labels_are_each_learned_once_with_their_own_x(wire):
    for row in range(50):
        wire.send("sample", id=f"row {row}", x=X[row], query=X[-1])
    order = np.random.default_rng(0).permutation(50)[:40]
    for row in [*order, *order[:5]]:
        wire.send("label", id=f"row {row}", y=Y[row])
    wire.send("sample", x=X[-1])
    twin = llm()
    twin.train(X[order], Y[order])
    assert wire.predictions()[-1]["y"] == twin.apply(X[-1]).tolist()
    counts = wire.counts()
    assert (counts["trained"], counts["unmatched"]) == (40, 5)


def test_what_falls_out_of_the_buffer_is_counted(wire):
    for id in range(64):  # the buffer's size: this pushes out whatever other tests left
        wire.send("sample", id=id, x=X[id])
    wire.counts()
    for id in range(64, 100):
        wire.send("sample", id=id, x=X[id])
    wire.send("label", id=35, y=Y[35])
    wire.send("label", id=36, y=Y[36])
    counts = wire.counts()
    assert (counts["expired"], counts["unmatched"], counts["trained"]) == (36, 1, 1)


def test_a_label_may_overtake_its_sample_but_does_not_wait_for_ever(wire):
    wire.send("sample", id=1000, x=X[0])
    wire.send("label", id=1001, y=Y[1])
    wire.send("label", id=1005, y=Y[5])
    wire.send("sample", id=1001, x=X[1])
    wire.send("sample", x=X[2])
    twin = llm()
    twin.train(X[1], Y[1])
    assert wire.predictions()[-1]["y"] == twin.apply(X[2]).tolist()
    eventually(lambda: wire.counts().get("unmatched") == 1)


def test_a_bad_label_leaves_its_sample_waiting(wire):
    wire.send("sample", id="a", x=X[0])
    for label in ({"id": "a"}, {"y": Y[0]}, {"id": "a", "y": [np.nan, 0]}, {"id": {}, "y": Y[0]}):
        wire.send("label", **label)
    wire.send("label", id="a", y=Y[0])
    counts = wire.counts()
    assert (counts["rejected"], counts["trained"]) == (4, 1)


def test_the_label_of_a_refused_sample_is_not_given_to_an_older_one(wire):
    wire.send("sample", id="again", x=X[0])
    wire.send("sample", id="again", x=[np.nan] * 3)
    wire.send("label", id="again", y=Y[0])
    assert "trained" not in wire.counts()
