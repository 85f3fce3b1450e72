import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamllm as sl
from streamllm.logs import backlog, replay
from streamllm.logs.replay import Settings, replay_log
from streamllm.logs.text import table as text_table
from streamllm.signals import Joiner, Selections
from tests.logs.reading import arm, read, write_csv

SELECTIONS = Selections("q*", "tau*")


def named(model):
    model.bind_names(["q1", "q2"], ["tau1", "tau2"])
    return model


def llm():
    return named(sl.LLM(2, 2, n_units=9, ranges=[(-1, 1)] * 2, variance=0.2, seed=0))


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("delay", [0, 1, 99, 700, 2999])
def test_chunks_give_the_bits_of_one_replay(tmp_path, monkeypatch, delay, trace):
    monkeypatch.setattr(text_table, "STRETCH", 10_000)
    monkeypatch.setattr(backlog, "LOOKAHEAD", 400)
    q, tau = arm(3000)
    path = write_csv(tmp_path / "log.csv", q, tau)
    result = replay_log(path, Settings(SELECTIONS, delay, trace=trace))
    model = named(sl.AdaptiveLLM(2, 2))
    predictions = model.replay(q, tau, delay)
    assert result.snapshot == sl.dumps(model)
    if trace:
        shown = [prediction for _, prediction, _ in result.trace.last]
        np.testing.assert_array_equal(shown, predictions[-replay.SHOWN :])
    if delay < 2400:
        assert result.report["holdout"]["rows"] == pytest.approx(600, abs=60)


@pytest.mark.parametrize("delay", [0, 7])
def test_the_figures_are_those_of_their_definitions(tmp_path, delay):
    q, tau = arm(1000)
    tau += 1e6
    path = write_csv(tmp_path / "log.csv", q, tau)
    report = replay_log(path, Settings(SELECTIONS, delay, snapshot=sl.dumps(llm()))).report
    ones = np.c_[q, np.ones(1000)]

    def check(figures, rows, model, last_label, fitted):
        linear = ones[rows] @ np.linalg.lstsq(ones[fitted], tau[fitted])[0]
        for who, predicted in {"": model, "last_label_": last_label, "linear_": linear}.items():
            mse = np.square(tau[rows] - predicted).mean(axis=0)
            assert figures[f"{who}rmse"] == pytest.approx(np.sqrt(mse))
            assert figures[f"{who}nmse"] == pytest.approx(mse / tau[rows].var(axis=0))

    online = llm().replay(q, tau, delay)
    check(report, np.s_[50:], online[50:], tau[49 - delay : -1 - delay], np.s_[50:])
    (stopped := llm()).replay(q[:800], tau[:800], delay)
    check(report["holdout"], np.s_[800:], stopped.apply(q[800:]), tau[799 - delay], np.s_[:800])


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_constant_output_or_too_few_rows_have_no_nmse(tmp_path, rows):
    path = write_csv(tmp_path / "log.csv", arm(rows)[0], np.full((rows, 2), 9.81))
    report = replay_log(path, Settings(SELECTIONS, snapshot=sl.dumps(llm()))).report
    assert (report["rows"], report["nmse"]) == (rows, [None, None])


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(text_table, "STRETCH", 100_000)
    monkeypatch.setattr(backlog, "LOOKAHEAD", 1000)
    monkeypatch.setattr(replay, "LARGEST_STEP", 400)
    peaks, start = [], sl.dumps(llm())
    for rows in (100, 20_000, 100_000):
        path = write_csv(tmp_path / "log.csv", *arm(rows))
        tracemalloc.start()
        assert replay_log(path, Settings(SELECTIONS, snapshot=start)).report["rows"] == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 80_000 * 4  # an eighth of what the further rows weigh


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 80), st.sampled_from("abf")), max_size=60))
def test_a_sparse_table_is_joined_as_the_node_joins_its_messages(tmp_path_factory, steps):
    selections = {"x": "a.v,d(b.v)", "y": "f.v", "time": "t"}
    joiner, lines, t, live = Joiner(Selections(**selections)), ["t,a.v,b.v,f.v"], 0.0, []
    for i, (step, topic) in enumerate([*zip([1] * 4, "abbf", strict=True), *steps]):
        t += step / 1000
        lines.append(",".join([repr(t), *(str(i * i) * (topic == name) for name in "abf")]))
        joiner.push(topic, {"v": i * i, "t": t}, 0.0)
        while joiner.label(flush=i == len(steps) + 3):
            live.append([*joiner.label_x, *joiner.label_y])
    path = tmp_path_factory.getbasetemp() / "sparse.csv"
    path.write_text("\n".join(lines) + "\n")
    got = read(path, **selections)
    assert (np.hstack([got.x, got.y]).tolist(), got.skipped) == (live, joiner.stale)
