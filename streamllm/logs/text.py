"""CSV, TSV and space-aligned text.

Arrow, or NumPy where it is not installed, reads the stretches in which every line is a clean row.
Python reads the others line by line, to the same numbers, and says what is wrong with each.
"""

import math
import re
import reprlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

import numpy as np

from streamllm.logs.base import Block, Kind, LogError, Table, Wanted
from streamllm.logs.text_layout import BOOLEANS, COMMENT, find_layout, split

MAX_LINE = 2**20
HEAD_LINES, HEAD_CELLS = 1000, 10_000  # the layout is taken from about this much
STRETCH = 2**21  # characters
PIECES = 32  # into which a stretch with a fault is cut, so that most of it is still read fast
HAS_ARROW = find_spec("pyarrow") is not None
ANY_COMMENT = re.compile(rf"\n{COMMENT.pattern}")
# Thousands marks are dropped only beside a decimal mark: 1,234 alone could be either.
GROUPED = {
    ".": re.compile(r"-?\d{1,3}([,'\s]\d{3})+\.\d+"),
    ",": re.compile(r"-?\d{1,3}([.'\s]\d{3})+,\d+"),
}


class TextTable(Table):
    row_word = "line"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        head: list[str] = []
        with self._open() as file:
            cells = 0
            while len(head) < HEAD_LINES and (cells < HEAD_CELLS or len(head) < 50):
                head.append(line := self._line(file).removesuffix("\n"))
                cells += len(re.findall(r"\d[\d.]*", line))
        if (layout := find_layout(head)) is None:
            if not any(head):
                raise LogError(f"{path} is empty")
            raise LogError(
                f"{path} has no rows of numbers near its start. A log is text in UTF-8, "
                "npz, MATLAB, Parquet, a ROS bag, MCAP or a recording"
            )
        self.layout, self.names, self.texts = layout, layout.names, layout.texts

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", errors="replace")

    def _line(self, file: TextIO) -> str:
        if len(line := file.readline(MAX_LINE)) == MAX_LINE:
            raise LogError(f"{self.path} has a line of over {MAX_LINE:,} characters: is it a log?")
        return line

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        size, first, before = self.path.stat().st_size, self.layout.body + 1, ""
        with self._open() as file:
            for _ in range(self.layout.body):
                self._line(file)
            while text := file.read(STRETCH) + self._line(file):
                self.progress = file.buffer.tell() / size
                end = text.rfind("\n") + 1
                if end:
                    before = text[:end]
                    first += yield from self._stretch(before, first, wanted)
                if last := text[end:]:
                    yield self._last_line(last, before, first, wanted)

    def _stretch(self, text: str, first: int, wanted: Wanted) -> Generator[Block, None, int]:
        """The blocks of whole lines, numbered from `first`. Returns the number of lines."""
        if block := self._at_once(text, first, wanted):
            yield block
            return len(block.rows)
        lines = text.split("\n")[:-1]
        step = len(lines) // PIECES + 100
        for start in range(0, len(lines), step):
            piece, at = lines[start : start + step], first + start
            block = self._at_once("\n".join([*piece, ""]), at, wanted)
            yield block or self._by_line(piece, at, wanted)
        return len(lines)

    def _at_once(self, text: str, first: int, wanted: Wanted) -> Block | None:
        """None unless every line is a clean row."""
        if any(mark in text for mark in "#%/") and ANY_COMMENT.search(f"\n{text}"):
            return None
        places = [i for i, _ in wanted]
        if HAS_ARROW:
            from streamllm.logs.arrow import read_clean_text

            return read_clean_text(text.encode(), self.layout, first, places)
        if self.layout.decimal != "." or text.isspace():
            return None
        lines, delimiter = text.split("\n")[:-1], self.layout.delimiter.strip(" ") or None
        with suppress(ValueError):
            table = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
            if table.shape == (len(lines), len(self.names)):
                cells = np.ascontiguousarray(table.T[places])
                return Block(first + np.arange(len(lines)), cells, np.ones(cells.shape, bool), {})
        return None

    def _by_line(self, lines: list[str], first: int, wanted: Wanted) -> Block:
        rows, values, faults, empty = [], [], {}, []
        width, plain = len(self.names), self.layout.decimal == "."
        for row, line in enumerate(lines, first):
            cells = split(line, self.layout.delimiter)
            if COMMENT.match(line) or not any(map(str.strip, cells)):
                continue
            rows.append(row)
            if len(cells) < width or any(map(str.strip, cells[width:])):
                faults[row] = f"it has {len(cells)} values, not {width}: {reprlib.repr(line)}"
                values.append([math.nan] * len(wanted))
                continue
            if plain and "_" not in line:
                with suppress(ValueError):
                    values.append([float(cells[i]) for i, _ in wanted])
                    continue
            values.append([math.nan] * len(wanted))
            for place, (i, kind) in enumerate(wanted):
                if not (cell := cells[i].strip()):
                    empty.append((place, len(rows) - 1))
                    continue
                try:
                    values[-1][place] = self._value(cell, kind)
                except ValueError:
                    faults.setdefault(row, f"{self.names[i]} is {reprlib.repr(cell)}, not a number")
        table = np.array(values, np.float64).reshape(-1, len(wanted)).T.copy()
        filled = np.ones(table.shape, bool)
        filled[*np.array(empty, int).reshape(-1, 2).T] = False
        return Block(np.array(rows, np.int64), table, filled, faults)

    def _value(self, cell: str, kind: Kind) -> float:
        if kind == "switch" and cell.lower() in BOOLEANS:
            return BOOLEANS[cell.lower()]
        if kind == "time" and ":" in cell:
            date = datetime.fromisoformat(cell)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        if GROUPED[self.layout.decimal].fullmatch(cell):
            cell = re.sub(rf"[^-\d{self.layout.decimal}]", "", cell)
        if "_" in cell or (self.layout.decimal == "," and "." in cell):
            raise ValueError(cell)
        return float(cell.replace(self.layout.decimal, ".").replace("\u2212", "-"))

    def _last_line(self, line: str, before: str, row: int, wanted: Wanted) -> Block:
        """A line without an end was cut off if its last number is clearly short of digits."""
        block = self._by_line([line], row, wanted)
        fraction = re.compile(rf"{re.escape(self.layout.decimal)}(\d*(e[-+]?\d*)?)\s*$", re.I)
        *usual, last = (
            len(found[1]) if (found := fraction.search(cells[-1])) else 0
            for text in [*before.rsplit("\n", 50)[1:], line]
            if (cells := split(text, self.layout.delimiter) or [""]) != [""] or text is line
        )
        used = any(i == len(self.names) - 1 for i, _ in wanted)
        if used and len(usual) >= 10 and last < min(usual) - 2 * (max(usual) > min(usual)):
            block.cells[:] = math.nan
            block.faults.setdefault(row, f"it is cut off in its last number: {reprlib.repr(line)}")
        return block
