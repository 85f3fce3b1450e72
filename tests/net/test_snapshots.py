import os
import resource
import shutil
import signal
import time

import numpy as np
import pytest

import streamllm as sl
from streamllm import snapshot
from streamllm.net import ControlError, NodeProcess
from streamllm.net.predictor import Policy, Predictor
from streamllm.net.saver import Saver
from streamllm.net.store import SPACING, Store
from tests.models import llm, stream
from tests.net.nodes import Wire, contents, eventually, refusal

X, Y = stream(2000, 2)


def after(rows):
    model = llm()
    model.train(X[:rows], Y[:rows])
    return model


def holds(path, model):
    return np.array_equal(sl.load(path).apply(X), model.apply(X))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_restart_resumes_to_the_bit_and_leaves_the_model_file(folder, model_file, how):
    given = model_file.read_bytes()
    with NodeProcess("--model", model_file, "--snapshot", folder / "s") as node:
        with node.client(timeout=30) as client:
            first = client.replay(X[:1000], Y[:1000])
            assert node.stop(how) == 0
            node.start()
            client.status()
            second = client.replay(X[1000:], Y[1000:])
        assert "Traceback" not in node.log
    assert np.array_equal(np.vstack([first, second]), llm().replay(X, Y))
    assert model_file.read_bytes() == given


def test_sigterm_does_not_wait_for_a_subscriber_that_never_reads(folder, model_file):
    with NodeProcess("--model", model_file, "--snapshot", folder / "s") as node, Wire(node) as wire:
        for row in range(20_000):
            wire.send("sample", x=X[row % 2000], y=Y[row % 2000])
        eventually(lambda: node.control.status()["trained"] == 20_000)
        assert node.stop() == 0
    twin = llm()
    twin.train(np.tile(X, (10, 1)), np.tile(Y, (10, 1)))
    assert holds(folder / "s", twin)


def test_after_kill_9_the_snapshot_is_a_state_that_the_model_had(folder, model_file):
    options = "--model", model_file, "--snapshot", folder / "s", "--snapshot-interval", 0.02
    rng, twin = np.random.default_rng(0), llm()
    with NodeProcess(*options) as node, node.client(timeout=30) as client:
        for _ in range(3):
            states, until = [twin.apply(X[0]).tolist()], client.status()["snapshots"] + 2
            while client.status()["snapshots"] < until:
                for row in rng.integers(0, len(X), rng.integers(1, 200)):
                    client.predict(X[row], Y[row])
                    twin.train(X[row], Y[row])
                    states.append(twin.apply(X[0]).tolist())
            node.stop(signal.SIGKILL)
            twin = sl.load(folder / "s")
            assert twin.apply(X[0]).tolist() in states[1:]
            node.start()
    assert not list(folder.glob("*.tmp"))


def test_a_damaged_snapshot_is_set_aside_for_the_next_generation(folder):
    damaged = sl.dumps(after(30))[:-50]
    (folder / "s").write_bytes(damaged)
    (folder / "s.1").write_bytes(b"")
    sl.save(after(10), folder / "s.2")
    (folder / ".s.0123abcd.tmp").write_bytes(b"left by a crash")
    with NodeProcess("--snapshot", folder / "s") as node:
        assert holds(folder / "s", after(10))
        assert "damaged" in node.log
        assert f"resuming from {folder}/s.2" in node.log
    assert [file.read_bytes() for file in folder.glob("s.damaged-*")] == [damaged]
    assert not list(folder.glob(".*"))


def test_if_no_generation_loads_the_node_stops_and_touches_nothing(folder):
    (folder / "s").write_text("my notes")
    (folder / "s.1").write_bytes(sl.dumps(llm())[:100])
    before = contents(folder)
    assert "not a streamllm snapshot" in refusal(folder, "--snapshot", folder / "s")
    assert contents(folder) == before


def test_a_snapshot_from_a_later_release_is_not_taken_for_damaged(folder, monkeypatch):
    sl.save(llm(), folder / "s.1")
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
        sl.save(llm(), folder / "s")
    with Store(folder / "s") as store, pytest.raises(sl.SnapshotError, match="upgrade"):
        store.load()


def test_a_snapshot_must_fit_the_other_options(folder, model_file):
    sl.save(after(5), folder / "s")
    before, resume = contents(folder), ("--snapshot", folder / "s")
    assert "does not descend" in refusal(folder, *resume, "--model", model_file)
    assert "never written to" in refusal(folder, *resume, "--model", folder / "s")
    assert "3 inputs, but --inputs is 4" in refusal(folder, *resume, "--inputs", 4)
    assert "--std needs" in refusal(folder, *resume, "--std")
    assert contents(folder) == before


def test_generations_are_spaced_in_time(folder):
    with Store(folder / "s") as store:
        for _ in range(1500):  # a write every 61 s, by making every file that much older
            store.write([b"snapshot"])
            for file in folder.glob("s*"):
                os.utime(file, (0, file.stat().st_mtime - 61))
        ages = [time.time() - file.stat().st_mtime for file in store.generations]
        store.write([b"new"])
        store.write([b"newer"])
    assert ages == sorted(ages)
    assert ages[-1] > SPACING[-1]
    assert all(age < 1.2 * sum(SPACING[: k + 1]) + 61 for k, age in enumerate(ages))
    assert (folder / "s.1").read_bytes() == b"snapshot"


def test_a_fresh_start_keeps_the_old_generations_out_of_its_line(folder, caplog):
    sl.save(after(10), folder / "s.1")
    with Store(folder / "s") as store:
        assert store.load() is None
        store.begin(llm())
    assert "is missing, so the node starts afresh" in caplog.text
    [old] = folder.glob("s.1*")
    assert old.name.startswith("s.1.old-")
    assert holds(old, after(10))


def test_a_file_that_the_node_did_not_write_is_never_overwritten(folder):
    sl.save(after(10), folder / "s")
    (folder / "s.1").write_text("my notes")
    with Store(folder / "s") as store:
        store.begin(store.load())
        store.write(snapshot.pieces(after(20)))
        sl.save(after(99), folder / "s")  # a backup, restored while the node runs
        store.write(snapshot.pieces(after(30)))
        store.write(snapshot.pieces(after(40)))
    [notes], [backup] = folder.glob("s.1.old-*"), folder.glob("s.old-*")
    assert notes.read_text() == "my notes"
    assert holds(backup, after(99))
    assert holds(folder / "s", after(40))
    assert holds(folder / "s.1", after(10))


def test_after_quick_writes_a_slow_one_still_has_half_the_interval(folder):
    predictor = Predictor(None, None, Policy())
    predictor.adopt(llm())
    with Store(folder / "s") as store:
        saver = Saver(store, predictor, interval=1000)
        predictor.learn(X[0], Y[0], 0.0, True)
        for _ in range(2):  # one tick copies, and the next starts to write
            saver.tend(time.monotonic() + 500)
        eventually(lambda: saver.count == 1)
        assert holds(folder / "s", after(1))
        saver.close()


def test_the_file_is_one_nodes_alone_and_trouble_with_it_stops_nothing(folder, model_file):
    path = folder / "disk" / "s"
    path.parent.mkdir()
    (folder / "link").symlink_to(path)
    options = "--model", model_file, "--snapshot", path, "--snapshot-interval", 0.05
    with NodeProcess(*options) as node, node.client(timeout=30) as client:
        assert "another node" in refusal(folder, "--snapshot", folder / "link")
        assert client.status()["snapshots"] == 0  # nothing has changed

        shutil.rmtree(path.parent)
        assert "No such file" in eventually(lambda: client.status().get("snapshot_error"))
        client.replay(X[:10], Y[:10])
        path.parent.mkdir()
        node.control.snapshot()
        assert holds(path, after(10))
        assert "snapshot_error" not in client.status()
        assert "serving goes on" in node.log

        if hasattr(resource, "prlimit"):  # a full disk, as far as the node can tell
            resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (500, 500))
            client.replay(X[10:20], Y[10:20])
            with pytest.raises(ControlError, match="too large"):
                node.control.snapshot()
            assert np.array_equal(client.predict(X[0]).y, after(20).apply(X[0]))
            assert node.stop() == 1
            assert holds(path, after(10))
