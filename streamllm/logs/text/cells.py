"""One line of text as cells, and which of them are numbers."""

import csv
import re
from collections.abc import Sequence

BOOLEANS = {"true": 1.0, "false": 0.0}
# A spreadsheet's #N/A, #DIV/0! or #### in the first column begins a row, not a comment.
COMMENT = re.compile(r"[ \t]*(#(?!N/A|[A-Z/0]+[!?]|##+[,;\t]\S)|%|//)")
NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I)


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


def count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def count_texts(cells: Sequence[str]) -> int:
    return sum(map(bool, cells)) - count_numbers(cells)
