"""Works out from its first lines how a text log is laid out."""

import re
from collections import Counter
from typing import NamedTuple

from streamllm.logs.text.cells import (
    BOOLEANS,
    COMMENT,
    count_numbers,
    count_texts,
    is_number,
    split,
)
from streamllm.logs.text.header import find_header

HEAD_ROWS, HEAD_CELLS, HEAD_LINES = 1000, 10_000, 20_000  # the most that a layout is taken from
DELIMITERS = "\t,;| "

FRACTION = re.compile(r"\d[.,]\d")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Layout(NamedTuple):
    delimiter: str  # a space stands for any run of white space
    decimal: str
    names: list[str]
    words: set[int]  # the columns that mostly hold no numbers
    texts: set[int]  # those of them that hold no booleans either
    body: int  # the number of lines above the first row
    remark: str | None  # on a line that looks like a header, but does not fit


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
    words = {i for i, column in enumerate(columns) if count_texts(column) > count_numbers(column)}
    numeric = [i for i, column in enumerate(columns) if i not in words and any(column)]
    names, body, remark = find_header(lines, delimiter, rows, numeric)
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
    return len(names) > 1 and count_texts(names) == len(names) == len(rows[first])


def _rows(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """By line, the cells of the lines that have numbers, and the width in which most stand."""
    rows, widths = {}, Counter[int]()
    for n, line in enumerate(lines):
        cells = [] if COMMENT.match(line) else [cell.strip() for cell in split(line, delimiter)]
        if count := count_numbers(cells):
            rows[n] = cells
            widths[len(cells)] += count
    width = max(widths, key=widths.__getitem__, default=0)
    return {n: cells for n, cells in rows.items() if len(cells) == width}


def _plausibility(rows: dict[int, list[str]]) -> tuple[int, int]:
    return sum(map(count_numbers, rows.values())), -sum(map(count_texts, rows.values()))


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """A comma if most fractions have one, unless each could as well mark thousands."""
    commas = [number for number in numbers if "," in number]
    is_clear = delimiter == ";" or not all(map(THOUSANDS.fullmatch, commas))
    return "," if is_clear and len(commas) > sum("." in number for number in numbers) else "."
