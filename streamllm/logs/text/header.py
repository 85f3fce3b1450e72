"""Which of the lines above the rows of a text log names its columns."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamllm.logs.text.cells import (
    COMMENT,
    count_numbers,
    count_texts,
    is_number,
    split,
)

MARKER = re.compile(r"\s*(#+|%+\s|//)")
UNIT = re.compile(r"[\[(].*[\])]|-|%|([mµunk]?(s|sec|m|g|N|N.?m|A|V|W|Hz)|rad|deg|°C?)(/s.{0,2})?")


class Header(NamedTuple):
    names: list[str]  # a column without one goes by its number
    body: int  # the number of lines above the first row
    remark: str | None  # on a line that looks like a header, but does not fit


def find_header(
    lines: list[str], delimiter: str, rows: dict[int, list[str]], numeric: list[int]
) -> Header:
    """`rows` has the cells of the lines with numbers, and `numeric` the columns of those."""
    width = len(rows[min(rows)])

    def is_row(cells: list[str]) -> bool:
        return count_numbers(values := [cells[i] for i in numeric]) > count_texts(values)

    def is_full(cells: list[str]) -> bool:
        return is_row(cells) and count_numbers(cells) > max(1, len(numeric) / 2)

    # Details above the header, such as "Rate,100,,", can look like a sparse row.
    first = min((n for n, cells in rows.items() if is_row(cells)), default=min(rows))
    first_full = min((n for n, cells in rows.items() if is_full(cells)), default=first)
    headers = list(_headers(lines[:first], delimiter, width, numeric)) or [
        header
        for header in _headers(lines[:first_full], delimiter, width, numeric)
        if not COMMENT.match(lines[header[0]]) and len(set(header[1])) == width
    ]
    if not headers and _counts_columns(list(rows.values())):
        headers = [(first, rows[first])]
    if headers:
        at, names = max(headers, key=lambda header: _merit(lines[header[0]], *header))
        body, remark = 1 + max(n for n, cells in headers if n == at or _is_units(cells)), None
    else:
        names = [""] * width
        body = next((n for n in range(first) if _only_numbers(lines[n], delimiter)), first)
        remark = _misfit(lines[:body], delimiter, width)
    return Header([name or str(i) for i, name in enumerate(names)], body, remark)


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
                if 2 * count_texts(above) >= len(numeric) and count_texts(above) > count_numbers(
                    above
                ):
                    yield n, names
                    break


def _merit(line: str, n: int, names: list[str]) -> tuple[bool, bool, int, int]:
    """Names beat units, a plain line beats a comment, and then the most distinct and last."""
    return not _is_units(names), not MARKER.match(line), count_texts(list(set(names))), n


def _is_units(names: list[str]) -> bool:
    return 4 * sum(not name or bool(UNIT.fullmatch(name)) for name in names) >= 3 * len(names)


def _counts_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is pandas' 0,1,2, or a t,1,2,3, above columns of fractions."""
    labels = rows[0] if is_number(rows[0][0]) else rows[0][1:]
    start = int(count_texts(rows[0][:1]) == 1 and labels[:1] == ["1"])
    counts = len(labels) > 1 and labels == [str(start + i) for i in range(len(labels))]
    return counts and len(rows) > 1 and not any(map(str.isdigit, rows[1][-len(labels) :]))


def _only_numbers(line: str, delimiter: str) -> bool:
    cells = [cell.strip() for cell in split(line, delimiter)]
    return count_numbers(cells) > 0 == count_texts(cells)


def _misfit(above: list[str], delimiter: str, width: int) -> str | None:
    """Words for a last line above the rows that would be a header if it were as wide as they."""
    names = split(above[-1], delimiter) if above and not COMMENT.match(above[-1]) else []
    if not 1 < len(names) == count_texts(names):
        return None
    return (
        f"line {len(above)} is not taken for a header: it has {len(names)} names, "
        f"but the rows have {width} values"
    )
