import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamllm.errors import SettingError
from streamllm.logs import LogError, open_log
from streamllm.logs.text import table as text_table
from streamllm.logs.text.rows import RowReader
from tests.logs.reading import read

VALUES = np.round(np.random.default_rng(0).normal(0, 900, (30, 3)), 3)
ROWS = "".join(",".join(f"{v:.3f}" for v in row) + "\n" for row in VALUES)
CSV = "a,b,c\n" + ROWS
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
TABS = ROWS.replace(",", "\t").splitlines()
ALIGNED = "".join("".join(f"{v:12.3f}" for v in row) + " \n" for row in VALUES)


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "log").write_bytes(content.encode())
        return tmp_path / "log"

    return write


NAMED = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "no last line end": CSV[:-1],
    "decimal commas": SEMICOLONS,
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "spaces after commas": CSV.replace(",", ", "),
    "quoted": '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": "a,b,c\n" + ROWS.replace("\n", ",\n"),
    "title": "Run 7, left arm, 2024\n\n" + CSV,
    "details": "Rate,100,\nOperator,Kim,\n,,\n" + CSV,
    "units": "a,b,c\ns,rad,Nm\n" + ROWS,
    "groups": "arm,,wrist\n" + CSV,
    "numpy": "# made by hand\n# a,b,c\n" + ROWS,
    "numpy with spaces": "# a b c\n" + ALIGNED,
    "aligned": "Three word title\n     a     b     c\n" + ALIGNED,
    "comments": CSV.replace("\n", "\n# 1,2,3\n\n  \n% note\n,,\n", 3),
    "thousands": "a;b;c\n" + "".join(";".join(f"{v:,.3f}" for v in r) + "\n" for r in VALUES),
    "long preamble": "# gain: 7\n" * 1500 + CSV,
    "numbers in a text": "n\ta\tb\tc\n" + "".join(f"step 1 of 2\t{row}\n" for row in TABS),
    "line breaks in quotes": 'a,b,c,"note\n(free)"\n' + ROWS.replace("\n", ',"a\n\n""b"",c"\n'),
    "ditto marks": "a,b,c,note\n" + ROWS.replace("\n", ',"\n'),
    "a comment with names": "a b c\n" + ALIGNED.replace("\n", "\n# b follows a\n", 1),
    "capitals": CSV.upper(),
}


@pytest.mark.parametrize("style", NAMED)
def test_a_table_reads_the_same_however_it_was_saved(write, style):
    got = read(write(NAMED[style]), "a,b", "c")
    np.testing.assert_array_equal(np.hstack([got.x, got.y]), VALUES)
    assert got.skipped == 0


@pytest.mark.parametrize("content", [ROWS, ALIGNED, "My log\n" + ALIGNED, "0,1,2\n" + ROWS])
def test_columns_without_names_go_by_number(write, content):
    got = read(write(content), "0:2", "2")
    np.testing.assert_array_equal(np.hstack([got.x, got.y]), VALUES)
    assert (got.inputs, got.skipped) == (("0", "1"), 0)


def test_joint_numbers_as_names_are_no_row(write):
    assert read(write("t,1,2\n" + ROWS), "t,1", "2").y[:, 0].tolist() == VALUES[:, 2].tolist()


def test_a_header_that_does_not_fit_is_pointed_out(write):
    path = write("a,b\n" + ROWS)
    assert "it has 2 names, but the rows have 3 values" in open_log(path).remark
    with pytest.raises(SettingError, match="line 1 is not taken for a header"):
        read(path, "a", "c")


def test_commas_as_both_separators_and_decimal_marks_are_refused(write):
    with pytest.raises(LogError, match="export it again with semicolons"):
        open_log(write(CSV.replace(".", ",")))


@pytest.mark.parametrize("header", ["b,a,c", "# b,a,c"])
def test_joined_logs_with_columns_in_another_order_are_refused(write, header):
    with pytest.raises(LogError, match="line 32 is a second header, with 'b' in the place of 'a'"):
        read(write(f"{CSV}{header}\n{ROWS}"), "a", "c")


def test_decimal_commas_are_found_after_a_long_rest(write):
    got = read(write(SEMICOLONS.replace("\n", "\n" + "0;0;0\n" * 1500, 1)), "a,b", "c")
    np.testing.assert_array_equal(got.x[1500:], VALUES[:, :2])


def test_a_quoted_line_break_may_lie_between_stretches(write, monkeypatch):
    monkeypatch.setattr(text_table, "STRETCH", 333)
    rows = "".join(f'"left\narm",{row}\n' for row in ROWS.splitlines())
    got = read(write(f"note,a,b,c\n{rows * 5}oops\n"), "a,b", "c")
    assert (len(got.x), got.skipped, got.first_skipped[:9]) == (150, 1, "line 302:")


def test_aligned_names_keep_their_units(write):
    assert open_log(write("t [s] q (rad) tau\n" + ALIGNED)).names == ["t [s]", "q (rad)", "tau"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1,2", "2 values, not 3"),
        ("1,2,3,4", "4 values, not 3"),
        ("1,n/a,3", "b is 'n/a', not a number"),
        ("#DIV/0!,2,3", "a is '#DIV/0!'"),
        ("1,,3", "b is empty"),
        ("1,2,nan", "c is nan"),
        ("1e200,2,3", "a is 1e+200"),
        ("1,true,3", "b is 'true'"),
        ("1_0,2,3", "a is '1_0'"),
        ('1,"2,3', "2 values"),
        ('"1,234",2,3', "a is '1,234'"),
        ("a,b,c", "a is 'a'"),
    ],
)
def test_a_bad_row_is_counted_and_named_and_costs_no_other(write, line, words):
    got = read(write(f"{CSV}{line}\n{ROWS}{line}\n"), "a,b", "c")
    np.testing.assert_array_equal(got.x, np.vstack([VALUES, VALUES])[:, :2])
    assert got.skipped == 2
    assert got.first_skipped.startswith("line 32: ")
    assert words in got.first_skipped


@pytest.mark.parametrize("first", ["1,2", "1,n/a,3", "n/a,n/a,3", "1,,"])
def test_a_bad_first_row_is_not_taken_for_a_header(write, first):
    got = read(write(f"a,b,c\n{first}\n{ROWS}"), "a,b", "c")
    assert (len(got.x), got.skipped) == (30, 1)


@pytest.mark.parametrize("cut", range(2, 20))
def test_a_cut_off_last_line_is_skipped(write, cut):
    got = read(write(CSV[:-cut]), "a,b", "c")
    np.testing.assert_array_equal(got.y[:, 0], VALUES[:-1, 2])
    assert got.skipped == 1


def test_a_point_among_decimal_commas_is_not_guessed(write):
    assert "'1.234'" in read(write(SEMICOLONS + "1.234;1;2\n"), "a,b", "c").first_skipped


def test_line_numbers_hold_across_stretches(write, monkeypatch):
    monkeypatch.setattr(text_table, "STRETCH", 5000)
    got = read(write(CSV + "\n# pause\n" + ROWS * 40 + "oops\n" + ROWS), "a,b", "c")
    assert (len(got.x), got.first_skipped[:10]) == (42 * 30, "line 1234:")


@pytest.mark.parametrize(
    "content", ["", "a,b,c\n", "words 1\n" + "only\n" * 9, "1" * 2**21], ids=len
)
def test_what_is_no_table_is_refused(write, content):
    with pytest.raises(LogError, match=r"is empty|no rows of numbers|a line of over"):
        open_log(write(content))


def test_a_misspelled_column_gets_the_nearest_names(write):
    with pytest.raises(SettingError, match=r"--y: .*nearest names are 'torque'"):
        read(write("a,b,torque\n" + ROWS), "a", "torqe")


def test_a_sparse_export_is_joined_in_time(write):
    lines = ["__time,/a/q,/b/f", "0.00,,5", "0.01,1,", "0.02,2,", "0.02,,6", "0.05,,7", "0.2,,8"]
    got = read(write("\n".join(lines) + "\n"), "/a/q", "/b/f")
    assert np.hstack([got.x, got.y]).tolist() == [[2, 6], [2, 7]]
    assert (got.skipped, got.unlabelled) == (2, 2)
    assert got.first_skipped.startswith("line 2: /a/q has no value")


@pytest.mark.parametrize("day", ["2024-05-01 ", ""])
def test_dates_as_times_and_booleans_as_a_switch(write, day):
    rows = [f"{day}12:00:{i / 10:06.3f},{i * 2},{i},{i % 2 == 0}\n" for i in range(9)]
    got = read(write("at,q,f,free\n" + "".join(rows)), "d(q)", "f", time="at", learn_if="free")
    assert got.x[:, 0] == pytest.approx([20] * 4, rel=1e-4)
    assert (got.y[:, 0].tolist(), got.held, got.skipped) == ([2, 4, 6, 8], 4, 1)


def test_a_derivative_needs_the_time(write):
    with pytest.raises(SettingError, match="--time"):
        read(write(CSV), "d(a)", "c")


CELLS = st.floats().map(repr) | st.text('0123456789.e+-_ ,"#xnaif\t', max_size=4)


@given(st.lists(st.lists(CELLS, min_size=2, max_size=4).map(",".join), max_size=3))
def test_arrow_and_python_read_the_same(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "either.csv"
    path.write_text(CSV + "".join(f"{line}\n" for line in lines))

    def result():
        got = read(path, "a", "c")
        return got.x.tolist(), got.y.tolist(), got.skipped, got.first_skipped

    by_arrow = result()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RowReader, "at_once", lambda *_: None)
        assert result() == by_arrow


def test_two_octave_variables_are_not_joined_end_to_end(write):
    first, second = (f"# name: {name}\n# type: matrix\n{ALIGNED}\n\n" for name in "xy")
    assert len(read(write(first), "0:2", "2").x) == len(VALUES)
    with pytest.raises(LogError, match="line 35 starts a second Octave variable"):
        read(write(first + second), "0:2", "2")
