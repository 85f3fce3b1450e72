"""--dt, --limits and --learn-within, through starts, restarts and swaps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import streamllm as sl
from streamllm.net import ControlError, NodeProcess
from tests.models import stream
from tests.net.nodes import Wire, refusal

X, Y = stream(600, 2)
WIDTHS = "--inputs", 3, "--outputs", 2


def test_a_reply_has_the_disturbance_of_the_labels_before_it_also_after_a_restart(folder):
    twin = sl.AdaptiveLLM(3, 2, dt=0.01)
    for rows, options in ((slice(300), ["--dt", 0.01]), (slice(300, None), [])):
        node = NodeProcess(*WIDTHS, "--snapshot", folder / "s", *options)
        with node, node.client(timeout=30) as client:
            for x, y in zip(X[rows], Y[rows], strict=True):
                assert_array_equal(client.predict(x, y).disturbance, twin.disturbance)
                twin.train(x, y)
    assert twin.disturbance.all()


def test_sensor_topics_get_a_disturbance_also_from_a_frozen_node():
    with NodeProcess("--x", "arm.x", "--y", "arm.y", "--dt", 0.01) as node, Wire(node) as wire:

        def last_disturbance(push=0.0):
            for x, y in zip(X[:100], Y[:100], strict=True):
                wire.send("arm", x=x, y=y + push)
            return wire.predictions()[-1]["disturbance"]

        assert all(last_disturbance())
        node.control.freeze()
        assert np.subtract(last_disturbance(3.0), last_disturbance()) == pytest.approx([3, 3])


@pytest.mark.parametrize("dtype", [float, int], ids=["compiled", "decoded"])
def test_rows_that_the_model_holds_back_are_counted_logged_and_saved(folder, dtype):
    inputs, twin = (100 * X).astype(dtype), sl.AdaptiveLLM(3, 2)
    twin.train(inputs, Y)
    before = twin.state.n_held
    twin.train(inputs[:3], Y[:3] + 1e6)
    with NodeProcess(*WIDTHS, "--snapshot", folder / "s") as node, node.client() as client:
        client.timeout = 30
        client.replay(inputs, Y)
        node.control.snapshot()
        client.replay(inputs[:3], Y[:3] + 1e6)
        status = client.status()
        node.control.snapshot()
        assert "the model holds samples back" in node.log
        assert (folder / "s").read_bytes() == sl.dumps(twin)
    assert (status["trained"], status["held"]) == (len(X) - before, before + 3)


def test_a_restart_keeps_dt_and_limits_and_says_what_it_changes(folder):
    def start(*options):
        with NodeProcess(*WIDTHS, "--snapshot", folder / "s", *options) as node:
            status = node.control.status()
            return [status.get(name) for name in ("dt", "limits", "learn_within")], node.log

    (config := folder / "arm.toml").write_text('dt = 0.01\nlimits = ["-1:1", "0:inf"]')
    limits = [[-1.0, 0.0], [1.0, None]]
    assert start("--config", config, "--learn-within", 5)[0] == [0.01, limits, 5]
    settings, log = start()
    assert settings == [0.01, limits, None]
    assert "learn_within is off, although the model was saved with 5" in log
    settings, log = start("--limits", "-2:2")
    assert settings[1] == [[-2, -2], [2, 2]]
    assert f"saved with {limits}" in log


def test_a_swap_never_loosens_the_limits_or_changes_the_gate(folder):
    def swap(**options):
        model = sl.AdaptiveLLM(3, 2, **options)
        model.train(X, Y + 20)
        node.control.swap(sl.dumps(model))
        return node.control.status()

    sl.save(sl.AdaptiveLLM(3, 2, limits=(-1, 1), dt=0.01), folder / "m")
    with NodeProcess("--model", folder / "m", "--learn-within", 5) as node:
        status = swap()
        assert (status["dt"], status["learn_within"]) == (0.01, 5)
        with node.client(timeout=30) as client:
            assert client.predict(X[0]).y.tolist() == [1, 1]
        status = swap(limits=(0, 9), dt=0.5, learn_within=2)
        assert (status["dt"], status["learn_within"]) == (0.01, 5)
        assert status["limits"] == [[0, 0], [1, 1]]
        running = node.control.fetch()
        with pytest.raises(ControlError, match="outside the running"):
            swap(limits=(5, 9))
        assert node.control.fetch() == running


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--limits", "1:-1"], "low <= high"),
        (["--limits", "0:1,0:1,0:1", "--outputs", 2], "3 pairs"),
        (["--dt", "inf"], "dt is inf"),
        (["--dt", 0.01, "--model"], "--dt needs an AdaptiveLLM"),
        (["--limits", "0:1", "--model"], "--limits needs an AdaptiveLLM"),
    ],
)
def test_options_that_cannot_apply_stop_the_start(folder, model_file, options, words):
    assert words in refusal(folder, *options, *[model_file] * ("--model" in options))
