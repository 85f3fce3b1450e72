import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

import streamllm as sl
from streamllm.cli import _text
from tests.logs.reading import arm, write_bag, write_csv

REPLAY = "replay run.csv --x 'q*' --y 'tau*'"


def test_a_log_becomes_a_model_that_beats_a_linear_one(cli):
    report = json.loads(cli(f"{REPLAY} --json --save arm.msgpack --delay 3"))
    assert (report["rows"], report["skipped"]) == (2000, 0)
    # The map is cautious for its first ranges of travel, which are much of this short log.
    assert all(np.array(report["nmse"]) < np.array(report["linear_nmse"]) / 2)
    assert sl.load("arm.msgpack").output_names == ("tau1", "tau2")
    assert re.search(r"input names +q1, q2", cli("inspect arm.msgpack"))
    assert json.loads(cli("inspect arm.msgpack --json"))["units"] == report["units"]


def test_the_text_report_has_each_output_and_the_first_skipped_row(cli):
    with open("run.csv", "a") as file:
        file.write("1,2,oops,4\n")
    report = cli(REPLAY)
    assert "1 skipped; the first is line 2002: tau1 is 'oops'" in report
    assert report.count("  tau2 ") == 2


def test_a_saved_model_is_scored_on_another_log_and_refuses_other_signals(cli):
    Path("a.msgpack").touch()
    cli(f"{REPLAY} --save a.msgpack")
    cli(f"{REPLAY} --save a.msgpack --max-units 20")
    cli(f"{REPLAY} --from a.msgpack --score-only --save b.msgpack")
    assert Path("a.msgpack").read_bytes() == Path("b.msgpack").read_bytes()
    assert sl.load("a.msgpack").n_units <= 20
    assert "learned it as 'q1'" in cli("replay run.csv --x q2,q1 --y 2: --from a.msgpack", True)


def test_a_repeated_selection_adds_to_the_first(cli):
    report = json.loads(cli("replay run.csv --x q2 --x q1 --y tau1 --json"))
    assert report["inputs"] == ["q2", "q1"]


def test_without_selections_it_lists_what_there_is(cli):
    assert re.search(r"3 +tau2", cli("replay run.csv"))
    write_bag(Path("run.bag"), *arm(4), "ros1")
    assert "/joint_states.position[hip,knee]" in cli("replay run.bag")


def test_names_stay_text_in_the_terminal_and_in_plots(cli):
    rows = Path("run.csv").read_text().partition("\n")[2]
    Path("odd.csv").write_text("$\\frac$,[bold]q,\x1b[2Jtau,_$^$\n" + rows)
    assert "\\x1b[2Jtau" in cli("replay odd.csv")
    assert "\\x1b[2Jtau" in cli("replay odd.csv --x :2 --y 2: --plot a.svg --save a.msgpack")
    assert "[bold]q" in cli("inspect a.msgpack --plot b.svg")
    assert all(text in Path("a.svg").read_text() for text in ("±2 std", "Units", "_$^$"))
    assert "$\\frac$" in Path("b.svg").read_text()


@pytest.mark.parametrize("inputs", [1, 3])
def test_inspect_draws_a_model_without_names(cli, inputs):
    sl.save(sl.LLM(inputs, 1, n_units=4, ranges=[(0, 1)] * inputs, seed=0), "a.msgpack")
    cli("inspect a.msgpack --plot a.svg --along -1")
    assert f"x[{inputs - 1}], with any other" in Path("a.svg").read_text()


@pytest.mark.parametrize(("option", "along"), [("", "x[1]"), ("--along 0", "x[0]")])
def test_inspect_draws_a_model_with_a_constant_input(cli, option, along):
    q, tau = arm(300)
    model = sl.AdaptiveLLM(3, 2)
    model.train(np.insert(q, 0, 9.81, axis=1), tau)
    sl.save(model, "a.msgpack")
    cli(f"inspect a.msgpack --plot a.svg {option}")
    assert f"{along}, with any other" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("replay gone.csv", "gone.csv: No such file"),
        ("replay run.csv --x q1", "both --x and --y"),
        ("replay run.csv --x q1 --y tua1", "nearest names are 'tau1'"),
        (f"{REPLAY} --delay -1", "--delay"),
        (f"{REPLAY} --delay 2000", "none would be learned"),
        (f"{REPLAY} --holdout nan", "--holdout"),
        (f"{REPLAY} --save run.csv", "would overwrite a log"),
        ("replay --x 0 --y 1 --save run.csv other.csv", "run.csv exists and is no model"),
        (f"{REPLAY} --save a.png --plot ./a.png", "its own file"),
        (f"{REPLAY} --save gone/a.msgpack", "no folder gone"),
        (f"{REPLAY} --plot a.doc", ".png"),
        (f"{REPLAY} --score-only", "--from"),
        (f"{REPLAY} other.csv --save a.msgpack", "{log}"),
        ("inspect run.csv", "not a streamllm snapshot"),
        ("record run.csv", "--overwrite"),
        ("publish run.csv --rate 1 --topic joints", "no topic 'joints'"),
    ],
)
def test_a_mistake_is_one_line(cli, line, words):
    before = Path("run.csv").read_bytes()
    assert words in cli(line, fails=True)
    assert Path("run.csv").read_bytes() == before


def test_text_needs_no_extra_and_a_bag_names_its_own(cli):
    Path("run.bag").write_bytes(b"#ROSBAG V2.0")
    extras = ["scipy.io", "h5py", "rosbags", "mcap", "matplotlib", "distributed"]
    bare = f"import sys; sys.modules.update(dict.fromkeys({extras})); "
    bare += "from streamllm.cli import main; main()"

    def run(log):
        words = "replay", log, "--x", "q*", "--y", "tau*", "--json"
        return subprocess.run([sys.executable, "-c", bare, *words], capture_output=True, text=True)

    assert run("run.csv").stdout == cli(f"{REPLAY} --json")
    assert 'pip install ".[ros]"' in run("run.bag").stderr


def test_progress_goes_to_standard_error_once_a_run_is_long(capsys, monkeypatch):
    clock = iter([0.0, 1.0, 60.0, 60.0])
    monkeypatch.setattr(_text, "monotonic", lambda: next(clock))
    with _text.Progress("rows") as progress:
        progress(1, 8000)
        progress(2000, 8000)
    assert capsys.readouterr() == ("", " 25%  2,000 rows\n")


@pytest.fixture
def fleet(cli):
    write_csv(Path("other.csv"), *arm(500, seed=1))
    alone = [cli(f"{REPLAY.replace('run', name)} --json") for name in ("run", "other")]
    return [json.loads(report) for report in alone]


def test_a_fleet_gives_each_log_the_result_that_it_has_alone(cli, fleet):
    report = json.loads(cli(f"{REPLAY} other.csv --json --jobs 2 --save {{log}}.msgpack"))
    assert (report["logs"], report["rows"]) == (fleet, 2500)
    assert sl.load("other.msgpack").n_units == fleet[1]["units"]


def test_a_bad_log_fails_the_run_but_not_the_others(cli):
    assert "gone.csv" in cli(f"{REPLAY} gone.csv --jobs 1 --save {{log}}.msgpack", fails=True)
    assert Path("run.msgpack").exists()


def test_a_fleet_runs_on_a_dask_cluster(cli, fleet):
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        report = cli(f"{REPLAY} other.csv --json --cluster {cluster.scheduler_address}")
        assert json.loads(report)["logs"] == fleet
        assert cluster.scheduler.n_tasks >= 2


def test_from_bag_to_warm_node():
    example = Path(__file__).parents[2] / "examples/08_bag_to_node.py"
    output = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert "answered 999 of" in output.stdout
    error, torque = map(float, re.findall(r"([\d.]+) Nm", output.stdout))
    assert error < torque / 5


def test_inspect_draws_a_normalized_functions_basis_in_the_units_of_the_data(cli):
    inner = sl.DecisionFunction([1, -1], 0, sl.kernels.RadialBasis(0.5), [[-1, 0], [1, 1]])
    sl.save(sl.NormalizedFunction(sl.VectorNormalizer([700, 0], [0.1, 1]), inner), "f.msgpack")
    assert "NormalizedFunction" in cli("inspect f.msgpack --plot f.svg")
    assert "<!-- 705" in Path("f.svg").read_text()
