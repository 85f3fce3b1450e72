import json
from pathlib import Path

import pytest

SHARED = 'x = ["q1", "q2"]\ny = "tau1"\nmax_age = 0.5\nmodel = "gone"\nsub = "ipc://gone"\n'


def test_the_command_line_beats_a_table_and_a_table_the_top(cli):
    Path("a.toml").write_text(f"\ufeff{SHARED}delay = 1\n[replay]\ndelay = 2\njson = true\n")
    report = json.loads(cli("replay run.csv --config a.toml --y tau2"))
    assert (report["inputs"], report["outputs"], report["delay"]) == (["q1", "q2"], ["tau2"], 2)


def test_paths_are_beside_the_file(cli):
    Path("robot").mkdir()
    Path("robot/a.toml").write_text(f'{SHARED}[replay]\nlogs = "../run.csv"\nsave = "a.msgpack"')
    cli("replay --config robot/a.toml")
    assert Path("robot/a.msgpack").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("max-aeg = 1", "did you mean 'max-age'"),
        ("[node]\ndelay = 1", "[node]: 'delay' is not an option"),
        ("[nod]", "[nod] is not a command"),
        ("x = q1", "line 1"),
        ("delay = 1.5", "--delay"),
        ("delay = true", "--delay"),
        ("max-age = 1\nmax_age = 2", "twice"),
        ("x = [[1]]", "must be text"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, content, words):
    Path("a.toml").write_text(content)
    assert words in cli("replay run.csv --config a.toml", fails=True)
