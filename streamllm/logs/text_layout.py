"""Works out from its first lines how a text log is laid out."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

HEAD_ROWS, HEAD_CELLS, HEAD_LINES = 1000, 10_000, 20_000  # the most that a layout is taken from
DELIMITERS = "\t,;| "
BOOLEANS = {"true": 1.0, "false": 0.0}

# A spreadsheet's #N/A, #DIV/0! or #### in the first column begins a row, not a comment.
COMMENT = re.compile(r"[ \t]*(#(?!N/A|[A-Z/0]+[!?]|##+[,;\t]\S)|%|//)")
MARKER = re.compile(r"\s*(#+|%+\s|//)")
NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I)
FRACTION = re.compile(r"\d[.,]\d")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
UNIT = re.compile(r"[\[(].*[\])]|-|%|([mµunk]?(s|sec|m|g|N|N.?m|A|V|W|Hz)|rad|deg|°C?)(/s.{0,2})?")


class Layout(NamedTuple):
    delimiter: str  # a space stands for any run of white space
    decimal: str
    names: list[str]
    words: set[int]  # the columns that mostly hold no numbers
    texts: set[int]  # those of them that hold no booleans either
    body: int  # the number of lines above the first row
    remark: str | None  # on a line that looks like a header, but does not fit


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line. A quote never reaches into the next, where it could hide rows."""
    if '"' not in line:
        return line.split(None if delimiter == " " else delimiter)
    line = " ".join(line.split()) if delimiter == " " else line
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def find_layout(lines: list[str]) -> Layout | None:
    """None if the lines hold no rows of numbers."""
    head = _head(lines)
    readings = {delimiter: _rows(head, delimiter) for delimiter in DELIMITERS}
    delimiter = max(readings, key=lambda d: _plausibility(readings[d]))
    if delimiter == " " and _names_each_tab(head, readings["\t"]):
        delimiter = "\t"  # the extra numbers are parts of a text, as in "step 2"
    rows = readings[delimiter]
    below = [line for line in head[min(rows, default=0) :] if line and not COMMENT.match(line)]
    if 4 * len(rows) <= len(below):
        return None  # even a picture has a digit between two tabs somewhere
    columns = list(zip(*rows.values(), strict=True))
    words = {i for i, column in enumerate(columns) if _texts(column) > _numbers(column)}
    numeric = [i for i, column in enumerate(columns) if i not in words and any(column)]

    def is_row(cells: list[str]) -> bool:
        return _numbers(values := [cells[i] for i in numeric]) > _texts(values)

    def is_full(cells: list[str]) -> bool:
        return is_row(cells) and _numbers(cells) > max(1, len(numeric) / 2)

    # Details above the header, such as "Rate,100,,", can look like a sparse row.
    first = min((n for n, cells in rows.items() if is_row(cells)), default=min(rows))
    first_full = min((n for n, cells in rows.items() if is_full(cells)), default=first)
    headers = list(_headers(lines[:first], delimiter, len(columns), numeric)) or [
        header
        for header in _headers(lines[:first_full], delimiter, len(columns), numeric)
        if not COMMENT.match(lines[header[0]]) and len(set(header[1])) == len(columns)
    ]
    if not headers and _counts_columns(list(rows.values())):
        headers = [(first, rows[first])]
    if headers:
        at, names = max(headers, key=lambda header: _merit(lines[header[0]], *header))
        body, remark = 1 + max(n for n, cells in headers if n == at or _is_units(cells)), None
    else:
        names = [""] * len(columns)
        body = next((n for n in range(first) if _only_numbers(lines[n], delimiter)), first)
        remark = _misfit(lines[:body], delimiter, len(columns))
    names = [name or str(i) for i, name in enumerate(names)]
    texts = {i for i in words if not all(cell.lower() in ("", *BOOLEANS) for cell in columns[i])}
    numbers = [cell for i in numeric for cell in columns[i] if is_number(cell)]
    if not any("." in number or "," in number for number in numbers):
        # A robot that starts at rest may write nothing but 0 for a long time.
        later = _head([line for line in lines[len(head) :] if FRACTION.search(line)])
        numbers = [c for cells in _rows(later, delimiter).values() for c in cells if is_number(c)]
    return Layout(delimiter, _decimal_mark(numbers, delimiter), names, words, texts, body, remark)


def _head(lines: list[str]) -> list[str]:
    rows = cells = 0
    for n, line in enumerate(lines[:HEAD_LINES]):
        if rows >= HEAD_ROWS or (cells >= HEAD_CELLS and rows >= 50):
            return lines[:n]
        if not COMMENT.match(line):
            rows, cells = rows + 1, cells + len(re.findall(r"\d[\d.]*", line))
    return lines[:HEAD_LINES]


def _names_each_tab(lines: list[str], rows: dict[int, list[str]]) -> bool:
    """Whether rows that were split at tabs stand below a line with a name for each cell."""
    first = min(rows, default=0)
    names = split(lines[first - 1], "\t") if first else []
    return len(names) > 1 and _texts(names) == len(names) == len(rows[first])


def _misfit(above: list[str], delimiter: str, width: int) -> str | None:
    """Words for a last line above the rows that would be a header if it were as wide as they."""
    names = split(above[-1], delimiter) if above and not COMMENT.match(above[-1]) else []
    if not 1 < len(names) == _texts(names):
        return None
    return (
        f"line {len(above)} is not taken for a header: it has {len(names)} names, "
        f"but the rows have {width} values"
    )


def _numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def _texts(cells: Sequence[str]) -> int:
    return sum(map(bool, cells)) - _numbers(cells)


def _only_numbers(line: str, delimiter: str) -> bool:
    cells = [cell.strip() for cell in split(line, delimiter)]
    return _numbers(cells) > 0 == _texts(cells)


def _rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """By line, the cells of the lines that have numbers, and the width in which most stand."""
    rows, widths = {}, Counter[int]()
    for n, line in enumerate(lines):
        cells = [] if COMMENT.match(line) else [cell.strip() for cell in split(line, delimiter)]
        if count := _numbers(cells):
            rows[n] = cells
            widths[len(cells)] += count
    width = max(widths, key=widths.__getitem__, default=0)
    return {n: cells for n, cells in rows.items() if len(cells) == width}


def _plausibility(rows: dict[int, list[str]]) -> tuple[int, int]:
    return sum(map(_numbers, rows.values())), -sum(map(_texts, rows.values()))


def _headers(
    lines: list[str], delimiter: str, width: int, numeric: list[int]
) -> Iterator[tuple[int, list[str]]]:
    """The lines that could name the columns, with those names."""
    for n, line in enumerate(lines):
        marker = MARKER.match(line)
        line = line[marker.end() if marker else 0 :]
        ways = [split(line, delimiter)]
        if marker or delimiter == " ":
            gaps = (",", r"\s{2,}|\t", r"\s+(?![\s\[(])")
            ways = [*(re.split(gap, line.strip()) for gap in gaps if '"' not in line), *ways]
        for cells in ways:
            names = [cell.strip() for cell in cells]
            if max(numeric, default=0) < len(names) and not any(names[width:]):
                names = (names + [""] * width)[:width] if len(names) >= width - 1 else []
                above = [names[i] for i in numeric if names]
                if 2 * _texts(above) >= len(numeric) and _texts(above) > _numbers(above):
                    yield n, names
                    break


def _merit(line: str, n: int, names: list[str]) -> tuple[bool, bool, int, int]:
    """Names beat units, a plain line beats a comment, and then the most distinct and last."""
    return not _is_units(names), not MARKER.match(line), _texts(list(set(names))), n


def _is_units(names: list[str]) -> bool:
    return 4 * sum(not name or bool(UNIT.fullmatch(name)) for name in names) >= 3 * len(names)


def _counts_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is pandas' 0,1,2, or a t,1,2,3, above columns of fractions."""
    labels = rows[0] if is_number(rows[0][0]) else rows[0][1:]
    start = int(_texts(rows[0][:1]) == 1 and labels[:1] == ["1"])
    counts = len(labels) > 1 and labels == [str(start + i) for i in range(len(labels))]
    return counts and len(rows) > 1 and not any(map(str.isdigit, rows[1][-len(labels) :]))


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """A comma if most fractions have one, unless each could as well mark thousands."""
    commas = [number for number in numbers if "," in number]
    is_clear = delimiter == ";" or not all(map(THOUSANDS.fullmatch, commas))
    return "," if is_clear and len(commas) > sum("." in number for number in numbers) else "."
