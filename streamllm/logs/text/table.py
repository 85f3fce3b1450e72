"""A text log, a stretch of lines at a time."""

import math
import re
import reprlib
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import pairwise
from pathlib import Path

from streamllm.logs.base import FORMATS, Block, LogError, Table, Wanted
from streamllm.logs.text.cells import is_number, split
from streamllm.logs.text.layout import find_layout
from streamllm.logs.text.rows import RowReader

MAX_LINE = 2**20
STRETCH = 2**21  # characters
WRAP = 50  # lines that a row with line breaks in its quoted cells may have
QUOTED = re.compile(r'(?<![^,;\t|])"((?:[^"]|"")*+)"(?![^,;\t|])')


class TextTable(Table):
    row_word = "line"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if not (text := next(self._stretches(), "")).strip():
            raise LogError(f"{path} is empty")
        self._check_length(max(lines := text.split("\n"), key=len))
        if (layout := find_layout(lines)) is None:
            raise LogError(f"{path} has no rows of numbers near its start. {FORMATS}")
        if layout.remark and layout.delimiter == "," and "." not in "".join(lines[layout.body :]):
            raise LogError(
                f"{path}: {layout.remark}. If its commas are also decimal marks, export it again "
                "with semicolons; else put # before that line"
            )
        self.layout, self.names, self.texts = layout, layout.names, layout.texts
        self.remark = layout.remark

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        reader = RowReader(self.layout, wanted)
        above, first, whole = self.layout.body, self.layout.body + 1, ""
        for text in self._stretches():
            text, above = text.split("\n", above)[-1], 0
            if end := text.rfind("\n") + 1:
                whole = text[:end]
                block = reader.at_once(whole, first)
                yield from [block] if block else reader.in_pieces(whole, first)
                first += len(block.rows) if block else whole.count("\n")
            if last := text[end:]:
                block = reader.by_line(reader.numbered(last, first))
                if len(self.names) - 1 in dict(wanted) and self._is_cut_off(last, whole):
                    block.cells[:] = math.nan
                    fault = f"it is cut off in its last number: {reprlib.repr(last)}"
                    block.faults.setdefault(first, fault)
                yield block

    def _stretches(self) -> Iterator[str]:
        """Each ends where a row does."""
        size = self.path.stat().st_size
        with self.path.open("rb") as raw, TextIOWrapper(raw, "utf-8-sig", "replace") as file:
            while text := file.read(STRETCH) + self._check_length(file.readline(MAX_LINE)):
                if '"' in text:
                    quotes, rest = text.count('"'), list[str]()
                    while quotes % 2 and len(rest) < WRAP:
                        rest.append(self._check_length(file.readline(MAX_LINE)))
                        quotes += rest[-1].count('"')
                    text = _unwrapped("".join([text, *rest]))
                self.progress = raw.tell() / size
                yield text

    def _check_length(self, line: str) -> str:
        if len(line) >= MAX_LINE:
            raise LogError(f"{self.path} has a line of over {MAX_LINE:,} characters: is it a log?")
        return line

    def _is_cut_off(self, line: str, before: str) -> bool:
        """Whether a last line's last number is clearly shorter than those in the lines before."""
        fraction = re.compile(rf"{re.escape(self.layout.decimal)}(\d*(e[-+]?\d*)?)\s*$", re.I)

        def digits(text: str) -> int:
            found = fraction.search("".join(split(text, self.layout.delimiter)[-1:]))
            return len(found[1]) if found else 0

        usual = [digits(text) for text in before.rsplit("\n", 50)[1:] if text.strip()]
        return len(usual) >= 10 and digits(line) < min(usual) - 2 * (max(usual) > min(usual))


def _unwrapped(text: str) -> str:
    """Rows with line breaks in quoted cells, each on its first line. Their others become blank.

    Two stray quotes look the same, but have numbers between them, and must not hide those rows.
    """
    lines = text.split("\n")
    unpaired = [n for n, line in enumerate(lines) if line.count('"') % 2]
    for start, end in pairwise(unpaired):
        if lines[start] and end - start <= WRAP:
            row = "\n".join(lines[start : end + 1])
            inside = "\n".join(cell for cell in QUOTED.findall(row) if "\n" in cell)
            numbers = sum(is_number(part.strip()) for part in re.split(r"[,;\t|\n]", inside))
            if numbers < 2 and "\n" not in QUOTED.sub("", row):
                lines[start : end + 1] = [row.replace("\n", " "), *[""] * (end - start)]
    return "\n".join(lines)
