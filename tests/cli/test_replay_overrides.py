"""--dt, --limits and --learn-within in `replay`, and what `inspect` shows of them."""

import json
from pathlib import Path

import pytest

import streamllm as sl
from tests.logs.reading import arm, write_csv

SIGNALS = "--x 'q*' --y 'tau*'"
REPLAY = f"replay run.csv {SIGNALS}"


def test_the_options_reach_the_model_and_its_held_rows_are_reported(cli):
    q, tau = arm(2000)
    tau[1500:1510] += 1e6
    write_csv(Path("glitch.csv"), q, tau)
    twin = sl.AdaptiveLLM(2, 2, limits=(-3, [4, 5]), dt=0.01, learn_within=5)
    twin.train(q, tau)
    held = twin.state.n_held
    assert held >= 10

    options = f"{SIGNALS} --dt 0.01 --limits -3:4 --limits -3:5 --learn-within 5"
    report = json.loads(cli(f"replay glitch.csv {options} --json --save a.msgpack"))
    assert (report["rows"], report["held"], report["held_back"]) == (2000, held, held)
    assert (sl.load("a.msgpack").apply(q) == twin.apply(q)).all()
    facts = json.loads(cli("inspect a.msgpack --json"))
    assert (facts["dt"], facts["limits"], facts["learn_within"]) == (0.01, [[-3, -3], [4, 5]], 5)

    fleet = f"replay run.csv glitch.csv {options} --jobs 1"
    assert f"glitch.csv: {held:,} held back by the model" in cli(fleet)
    totals = json.loads(cli(f"{fleet} --json"))
    assert totals["held"] == totals["logs"][0]["held"] + held

    again = cli(f"{REPLAY} --from a.msgpack --score-only")
    assert "learn_within is off" in again
    assert "held back" not in again


def test_a_config_for_a_node_without_dt_still_serves_replay(cli):
    Path("arm.toml").write_text("learn-within = 5\nlimits = [-1, 1]")
    cli(f"{REPLAY} --config arm.toml --save a.msgpack")
    model = sl.load("a.msgpack")
    assert (model.learn_within, model.limits[0].tolist()) == (None, [-1, -1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--learn-within 5", "needs --dt"),
        ("--limits 5", "LOW:HIGH"),
        ("--limits 0:1,2", "LOW:HIGH"),
        ("--limits nan:1", "low <= high"),
        ("--limits 0:1,0:1,0:1", "3 pairs"),
    ],
)
def test_a_mistake_is_one_line(cli, options, words):
    assert words in cli(f"{REPLAY} {options}", fails=True)
