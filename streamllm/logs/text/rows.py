"""Lines of text as numbers.

Arrow reads the stretches in which every line is a clean row. Python reads the others line by line,
to the same numbers, and says what is wrong with each.
"""

import math
import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamllm.logs.base import Block, Kind, LogError, Wanted
from streamllm.logs.text.cells import BOOLEANS, COMMENT, split
from streamllm.logs.text.layout import Layout

PIECES = 32  # into which a stretch with a fault is cut, so that most of it is still read fast
ANY_COMMENT = re.compile(rf"\n{COMMENT.pattern}")
# Thousands marks are dropped only beside a decimal mark: 1,234 alone could be either.
GROUPED = {
    ".": re.compile(r"-?\d{1,3}([,'\s]\d{3})+\.\d+"),
    ",": re.compile(r"-?\d{1,3}([.'\s]\d{3})+,\d+"),
}


class RowReader:
    """Reads the wanted columns of lines that are numbered from `first`."""

    def __init__(self, layout: Layout, wanted: Wanted) -> None:
        self._layout, self._wanted = layout, wanted

    def at_once(self, text: str, first: int) -> Block | None:
        """None unless each line is one row with numbers, or some empty cells, where wanted."""
        if any(mark in text for mark in "#%/") and ANY_COMMENT.search(f"\n{text}"):
            return None
        layout = self._layout
        data = _single_spaced(text.encode()) if layout.delimiter == " " else text.encode()
        types = {
            str(i): pa.string() if i in layout.words else pa.float64() for i, _ in self._wanted
        }
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    column_names=[str(i) for i in range(len(layout.names))],
                    use_threads=False,
                    block_size=len(data) + 1,
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    decimal_point=layout.decimal,
                ),
            )
            columns = [self._floats(table[str(i)], kind) for i, kind in self._wanted]
        except ValueError:
            return None
        if b'"' in data and table.num_rows != data.count(b"\n"):
            return None
        block = Block.from_arrow(columns, first)
        return block if block.filled.any(axis=0).all() else None

    def in_pieces(self, text: str, first: int) -> Iterator[Block]:
        """For text that `at_once` declines: only the pieces with a fault are read line by line."""
        lines = self.numbered(text, first)
        step = len(lines) // PIECES + 100
        for start in range(0, len(lines), step):
            rows, texts = zip(*(piece := lines[start : start + step]), strict=True)
            block = self.at_once("\n".join([*texts, ""]), first)
            yield block._replace(rows=np.array(rows, np.int64)) if block else self.by_line(piece)

    def numbered(self, text: str, first: int) -> list[tuple[int, str]]:
        """The lines that are neither blank nor comments."""
        lines = []
        for row, line in enumerate(text.split("\n"), first):
            if line.startswith("# name: "):
                raise LogError(
                    f"line {row} starts a second Octave variable, but a text log holds one table: "
                    "save with -v7, which writes a MATLAB file"
                )
            if COMMENT.match(line):
                self._check_order(line, row)
            elif line.strip():
                lines.append((row, line))
        return lines

    def by_line(self, lines: list[tuple[int, str]]) -> Block:
        layout, wanted = self._layout, self._wanted
        rows, values, faults, empty = [], [], {}, []
        width, plain = len(layout.names), layout.decimal == "."
        for row, line in lines:
            cells = split(line, layout.delimiter)
            if not any(map(str.strip, cells)):
                continue
            rows.append(row)
            values.append([math.nan] * len(wanted))
            if len(cells) < width or any(map(str.strip, cells[width:])):
                faults[row] = f"it has {len(cells)} values, not {width}: {reprlib.repr(line)}"
                continue
            if plain and "_" not in line:
                with suppress(ValueError):
                    values[-1] = [float(cells[i]) for i, _ in wanted]
                    continue
            for place, (i, kind) in enumerate(wanted):
                if not (cell := cells[i].strip()):
                    empty.append((place, len(rows) - 1))
                    continue
                try:
                    values[-1][place] = self._value(cell, kind)
                except ValueError:
                    rule = "a number or ISO 8601 time" if kind == "time" else "a number"
                    faults.setdefault(row, f"{layout.names[i]} is {reprlib.repr(cell)}, not {rule}")
            if row in faults:
                self._check_order(line, row)
        table = np.array(values, np.float64).reshape(-1, len(wanted)).T.copy()
        filled = np.ones(table.shape, bool)
        filled[*np.array(empty, int).reshape(-1, 2).T] = False
        return Block(np.array(rows, np.int64), table, filled, faults)

    def _floats(self, column: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
        if column.type == pa.float64():
            return column
        cells = map(str.strip, column.to_numpy())
        return pa.array([self._value(cell, kind) if cell else None for cell in cells], pa.float64())

    def _value(self, cell: str, kind: Kind) -> float:
        decimal = self._layout.decimal
        if kind == "switch" and cell.lower() in BOOLEANS:
            return BOOLEANS[cell.lower()]
        if kind == "time" and ":" in cell:
            date = datetime.fromisoformat(f"1970-01-01T{cell}" if cell[2:3] == ":" else cell)
            return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
        if GROUPED[decimal].fullmatch(cell):
            cell = re.sub(rf"[^-\d{decimal}]", "", cell)
        if "_" in cell or (decimal == "," and "." in cell):
            raise ValueError(cell)
        return float(cell.replace(decimal, ".").replace("\u2212", "-"))

    def _check_order(self, line: str, row: int) -> None:
        """Logs that were joined end to end repeat their header, and must agree on it."""
        names = self._layout.names
        cells = [cell.strip() for cell in split(line.lstrip("#"), self._layout.delimiter)]
        if sorted(cells) == sorted(names):
            for i, _ in self._wanted:
                if cells[i] != names[i] and not names[i].isdigit():
                    raise LogError(
                        f"line {row} is a second header, with {reprlib.repr(cells[i])} in the "
                        f"place of {reprlib.repr(names[i])}: split the file there"
                    )


def _single_spaced(data: bytes) -> bytes:
    """Whole lines, with one space between their cells and none at their ends."""
    text = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    is_repeated = (text[:-1] == ord(" ")) & (text[1:] <= ord(" "))
    text = np.compress(np.append(~is_repeated, True), text)
    is_leading = (text[:-1] == ord("\n")) & (text[1:] == ord(" "))
    return np.compress(~is_leading, text[1:]).tobytes()
