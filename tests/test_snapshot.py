import contextlib
import os
import pickle
import resource
import signal
import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamllm as sl
from tests.models import MODELS, llm, stream


def sealed(fields):
    """An edited snapshot with a checksum that matches again."""
    content = msgpack.packb({**fields, "checksum": bytes(4)})[:-6]
    return content + msgpack.packb(zlib.crc32(content).to_bytes(4))


def places(value):
    """Every (container, key) in unpacked msgpack."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def test_it_is_one_plain_msgpack_map():
    model = llm()
    fields = msgpack.unpackb(sl.dumps(model))
    assert (fields["format"], fields["version"], fields["type"]) == ("streamllm", 2, "LLM")
    assert sealed(fields) == sl.dumps(model)
    center = fields["state"]["center"]
    values = np.frombuffer(center["data"], center["dtype"]).reshape(center["shape"])
    assert (values[9] == model.units[9].center).all()


def test_every_cut_and_every_changed_byte_is_noticed():
    data = sl.dumps(sl.LLM(1, 1, 2, [(0, 1)]))
    for index in range(len(data)):
        with pytest.raises(sl.SnapshotError, match="cut short"):
            sl.loads(data[:index])
        with pytest.raises(sl.SnapshotError):
            sl.loads(data[:index] + bytes([data[index] ^ 4]) + data[index + 1 :])
    with pytest.raises(sl.SnapshotError, match="damaged"):
        sl.loads(data + b"\0")


@pytest.mark.parametrize(
    "data",
    [
        b"q,qd\n1,2\n",
        pickle.dumps({}),
        msgpack.packb({"a": 1}),
        b"\x91" * 10**5,
        b"\xdd\xff\xff\xff\xff",
    ],
    ids=["text", "pickle", "map", "nested", "huge"],
)
def test_a_foreign_file_is_named(data, tmp_path):
    (tmp_path / "other").write_bytes(data)
    with pytest.raises(sl.SnapshotError, match="other: this is not a streamllm snapshot"):
        sl.load(tmp_path / "other")


def test_a_newer_snapshot_asks_for_an_upgrade():
    with pytest.raises(sl.SnapshotError, match=r"version 3.*upgrade"):
        sl.loads(msgpack.packb(msgpack.unpackb(sl.dumps(llm())) | {"version": 3}))


ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1,
        2,
        255,
        10**6,
        2**62,
        -1.0,
        0.5,
        1e300,
        np.nan,
        "|O",
        "LLM",
        b"",
        [],
        [1],
        {},
    ]
)


@pytest.mark.parametrize("new", MODELS.values(), ids=MODELS)
@settings(max_examples=120)
@given(data=st.data())
def test_a_forged_snapshot_is_refused_or_safe_to_run(new, data):
    fields = msgpack.unpackb(sl.dumps(new()))
    container, key = data.draw(st.sampled_from(list(places(fields))))
    if isinstance(container[key], bytes) and len(container[key]) % 8 == 0:
        word = data.draw(st.sampled_from([np.int64(-1), np.int64(2**40), np.float64(-1e300)]))
        container[key] = word.tobytes() * (len(container[key]) // 8)
    else:
        container[key] = data.draw(ODD_VALUES)
    with contextlib.suppress(sl.SnapshotError):
        model = sl.loads(sealed(fields))
        X = np.resize(stream(50, 0)[0], (50, model.n_inputs))
        if hasattr(model, "train"):
            model.train(X, np.ones((50, model.n_labels)))
        assert model.apply(X).shape == (50, model.n_outputs)


ODD_SIZES = (1.7e308, 1e300, 1e250, 1e200, 1e100, 1e-100, 1e-300, 5e-324, 0.0)


def with_odd_floats(fields):
    """Edits `fields` in turn: each float, each array's first float, and each whole array."""
    for container, key in list(places(fields)):
        usual = container[key]
        for odd in (*ODD_SIZES, *np.negative(ODD_SIZES).tolist()):
            edits = [odd] if isinstance(usual, float) else []
            if key == "data" and container["dtype"] == "<f8" and usual:
                word = np.float64(odd).tobytes()
                edits = [word + usual[8:], word * (len(usual) // 8)]
            for edit in edits:
                container[key] = edit
                yield f"{odd} in {key} of {container.get('shape', 'the record')}"
        container[key] = usual


@pytest.mark.parametrize("name", MODELS)
def test_a_snapshot_with_odd_values_is_refused_or_predicts_finite_ones(name):
    fields, X = msgpack.unpackb(sl.dumps(MODELS[name]())), stream(50, 0)[0]
    for edit in with_odd_floats(fields):
        with contextlib.suppress(sl.SnapshotError):
            model = sl.loads(sealed(fields))
            assert np.isfinite(model.apply(np.r_[X, 1e100 * np.sign(X)])).all(), edit
            if hasattr(model, "train"):
                assert np.isfinite(model.replay(*stream(50, model.n_labels))).all(), edit


@pytest.mark.parametrize("seed", range(40))
def test_what_extreme_samples_teach_is_not_refused(seed):
    rng = np.random.default_rng(seed)
    X, Y = stream(300, 1, seed)
    X *= rng.choice(rng.choice([1e-43, 1e-17, 1.0, 1e29, 1e100], 3), (len(X), 1))
    steep = sl.LLM(3, 1, 8, [(0, 1e-43)] * 3, 1e-80, covariance="full", slope_norm="squared")
    steep.epsilon_a, steep.epsilon_sigma = 1.0, seed % 2
    kernel = sl.kernels.Polynomial(degree=1 + seed % 3)
    for model in (steep, sl.KernelRLS(3, kernel, 12, ridge=0), sl.KernelCentroid(3, kernel, 12)):
        model.train(X, 1e100 * np.sign(Y[:, : model.n_labels]))
        assert sl.dumps(sl.loads(sl.dumps(model))) == sl.dumps(model)


def test_names_are_kept_and_others_refused():
    model = llm()
    model.bind_names(["q", "qd", "qdd"], ["a", "b"])
    loaded = sl.loads(sl.dumps(model))
    loaded.bind_names(["q", "qd", "qdd"], None)
    with pytest.raises(sl.SettingError, match="input 0 is 'qd', but the model learned it as 'q'"):
        loaded.bind_names(["qd", "q", "qdd"], None)
    with pytest.raises(sl.SampleError, match=r"y\[1\] \(b\) is nan"):
        loaded.train([0, 0, 0], [0, np.nan])


def test_saving_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o600)
    link.symlink_to(real)
    sl.save(llm(), link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert sl.dumps(sl.load(real)) == sl.dumps(llm())


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    path, larger = tmp_path / "model", llm()
    sl.save(sl.LLM(1, 1), path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="model"):
            sl.save(larger, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == ["model"]
