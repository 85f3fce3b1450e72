import pytest

from streamllm.errors import SettingError
from streamllm.signals.grammar import Term, parse, select, split_topic

NAMES = ["t", "q1", "q2", "qd1", "tau [N.m]", "/imu/gyro/x", "/imu/gyro/y", "p[hip]", "p[knee]"]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("q2", [2]),
        ("q*", [1, 2, 3]),
        ("q?", [1, 2]),
        ("q*[1:]", [2, 3]),
        ("1:3", [1, 2]),
        ("7:", [7, 8]),
        ("-1", [8]),
        ("tau [N.m]", [4]),
        ("tau [*]", [4]),
        ("/imu/gyro", [5, 6]),
        ("imu/gyro[1]", [6]),
        ("p", [7, 8]),
        ("p[0]", [7]),
        ("p[knee, hip]", [8, 7]),
    ],
)
def test_a_term_selects(text, places):
    assert select(text, NAMES) == places


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("qd2", "nearest names are .*'qd1'"),
        ("0:10", "9 values"),
        ("3:3", "outside"),
        ("p[2]", "outside p"),
        ("p[ankle]", r"no 'ankle', only 'p\[hip\]'"),
        ("z*", "nothing is named"),
    ],
)
def test_a_term_that_selects_nothing_says_what_there_is(text, words):
    with pytest.raises(SettingError, match=words):
        select(text, NAMES)


def test_a_name_that_two_columns_share_is_refused():
    with pytest.raises(SettingError, match="2 columns"):
        select("q", ["q", "q"])


def test_commas_inside_brackets_do_not_split():
    assert parse("a.q[hip,knee], d(a.v, 0.05),d(d(b))", "x") == [
        Term("a.q[hip,knee]"),
        Term("a.v", 1, 0.05),
        Term("b", 2),
    ]


@pytest.mark.parametrize("text", ["", "a,,b", "a[0", "d(a,b)", "d()", "d(d(d(a)))", "d(a,-1)"])
def test_bad_grammar_is_refused(text):
    with pytest.raises(SettingError, match="--x"):
        parse(text, "x")


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("joints.q[0]", "joints"),
        ("/arm/ft.wrench.force", "arm/ft"),
        ("/turtle/cmd/x", "turtle/cmd"),
        ("tau [N.m]", "sample"),
        ("q*", "sample"),
        ('"arm.left".q', "arm.left"),
    ],
)
def test_the_topic_of_a_name(name, topic):
    assert split_topic(name)[0] == topic
