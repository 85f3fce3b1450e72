"""Copies and snapshots of a learner that another thread is training."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streamllm as sl
from streamllm.interop import CFunctions
from tests import loops
from tests.interop.test_c import call
from tests.models import LEARNERS, normalized, stream

N_ROWS = 200


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_steps(model, X, Y):
    for x, y in zip(X, Y, strict=True):
        model.step(x, y)


def in_a_loop(model, X, Y):
    loops.step_rows(model.state, X, Y, np.empty((len(X), model.n_outputs)))


def in_c(model, X, Y):
    c = CFunctions(model)
    for x, y in zip(X, Y, strict=True):
        call(c.train, c.state, x, y)


TRAINERS = {
    "steps": in_steps,
    "batch": lambda model, X, Y: model.train(X, Y),
    "loop": in_a_loop,
    "c": in_c,
}


def fingerprint(model):
    return hash(sl.dumps(model))


@pytest.mark.parametrize("train", TRAINERS.values(), ids=TRAINERS)
@pytest.mark.parametrize("new", LEARNERS.values(), ids=LEARNERS)
def test_every_copy_is_the_model_between_two_steps(new, train, tmp_path):
    model, start, done = new(), new(), threading.Event()
    X, Y = stream(N_ROWS, model.n_labels)
    moments = {fingerprint(model)}
    for x, y in zip(X, Y, strict=True):
        model.train(x, y)
        moments.add(fingerprint(model))
    last = fingerprint(model)
    train(new(), X[:1], Y[:1])  # compiles

    def keep_training():
        while not done.is_set():
            start.copy_to(model)
            train(model, X, Y)

    def saved():
        sl.save(model, tmp_path / "model")
        return sl.load(tmp_path / "model")

    def copied_to(other):
        model.copy_to(other)
        return other

    ways = [
        saved,
        lambda: sl.loads(sl.dumps(model)),
        lambda: copy.copy(model),
        lambda: copy.deepcopy(model),
        lambda: pickle.loads(pickle.dumps(model)),
        lambda: normalized(model).function,
        lambda: copied_to(copy.copy(start)),
    ]
    with ThreadPoolExecutor(3) as pool:
        trainer = pool.submit(keep_training)
        try:
            seen = set(pool.map(lambda way: fingerprint(way()), ways * 4))
        finally:
            done.set()
        trainer.result()
    assert seen <= moments
    assert fingerprint(model) == last


def test_a_long_batch_does_not_starve_a_copy():
    """A copy of this model takes longer than any gap between two steps."""
    model = sl.KernelCentroid(3, sl.kernels.RadialBasis(50.0), max_basis=200)
    other, X, counts = copy.deepcopy(model), stream(30_000, 0)[0], set()
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(model.train, X)
        while not batch.done():
            model.copy_to(other)
            counts.add(other.state.n_samples)
    assert any(0 < count < len(X) for count in counts)
