"""The samples of a table, joined a block at a time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streamllm.compiled.join import DEPTH, HELD, JOINED, STALE
from streamllm.compiled.join_entry import compiled_for, join_rows
from streamllm.compiled.protocol import Floats
from streamllm.errors import SettingError
from streamllm.logs.base import Block, Kind, Table
from streamllm.logs.samples import Chunk, Samples, is_usable
from streamllm.signals import Selections
from streamllm.signals.fields import UNIX_NANOSECONDS
from streamllm.signals.grammar import NoMatchError, listing, select
from streamllm.signals.layout import Column, join_state, names_in_role, why_stale

ARRIVAL_COLUMNS = {"__time": 1.0, "%time": 1e-9}  # PlotJuggler's and rostopic's, with their units


def find_columns(table: Table, text: str, option: str) -> list[int]:
    """Letter case counts only where it tells columns apart."""
    try:
        try:
            return select(text, table.names)
        except NoMatchError as error:
            with suppress(NoMatchError):
                return select(text.lower(), [name.lower() for name in table.names])
            raise error
    except SettingError as error:
        remark = f" ({table.remark})" if table.remark else ""
        raise SettingError(f"--{option}: in {table.path}, {error}{remark}") from None


class Clock(NamedTuple):
    """The column of a table that holds the time."""

    column: int
    unit: float | None

    def seconds(self, values: Floats) -> Floats:
        return values * (self.unit or np.where(values > UNIX_NANOSECONDS, 1e-9, 1.0))


def find_clock(table: Table, selections: Selections) -> Clock | None:
    field, unit = selections.clock()
    if not (field := field or next((n for n in ARRIVAL_COLUMNS if n in table.names), None)):
        return None
    if len(found := find_columns(table, field, "time")) > 1:
        names = listing([table.names[i] for i in found])
        raise SettingError(f"--time must be one column, but {field} is {names}")
    return Clock(found[0], unit or ARRIVAL_COLUMNS.get(field))


class TableSamples(Samples):
    """With a clock each column is a topic, and an empty cell no message. Else rows stand alone."""

    log: Table

    def __init__(self, table: Table, selections: Selections) -> None:
        super().__init__(table)
        self.clock, self._max_age = find_clock(table, selections), selections.max_age
        self._columns: list[Column] = []
        self._wanted: list[tuple[int, Kind]] = []
        terms = selections.terms()
        for role in ("x", "y", "learn-if") if self.clock else ("learn-if", "x", "y"):
            for rank, term in enumerate(terms[role]):
                if term.order and not self.clock:
                    raise SettingError(
                        f"d({term.text}) needs the time: name its column with --time"
                    )
                for i in find_columns(table, term.text, role):
                    topic = len(self._columns) if self.clock else 0
                    self._columns.append(Column(role, rank, term, topic, table.names[i]))
                    self._wanted.append((i, "switch" if role == "learn-if" else "number"))
        topics = {role: [c.topic for c in self._columns if c.role == role] for role in terms}
        self._state = join_state(self._columns, topics, selections.max_age)
        self.input_names = names_in_role(self._columns, "x")
        self.output_names = names_in_role(self._columns, "y")

    def __iter__(self) -> Iterator[Chunk]:
        clock: list[tuple[int, Kind]] = [(self.clock.column, "time")] if self.clock else []
        for block in self.log.blocks(self._wanted + clock):
            if len(block.rows):
                yield self._join(block)
        cells = np.empty((len(self._wanted + clock), 0))
        yield self._join(Block(np.empty(0, np.int64), cells, cells.astype(bool), {}))

    def _join(self, block: Block) -> Chunk:
        """An empty block ends the table, and brings out the labels that were waiting."""
        rows, cells, filled = block.rows, block.cells, np.ones((1, len(block.rows)), bool)
        times, problems = rows.astype(np.float64), []
        if self.clock:
            cells, times = cells[:-1], self.clock.seconds(cells[-1])
            timed = np.isfinite(times)
            filled = block.filled[:-1] & timed
            self.tally.unlabelled += int((timed & ~filled[self._state.label_topic]).sum())
            if not timed.all():
                reason = f"the time, {self.log.names[self.clock.column]}, is empty or not finite"
                problems.append((int(rows[~timed][0]), reason, int((~timed).sum())))

        size = len(rows) + DEPTH
        x, y = np.empty((size, len(self.input_names))), np.empty((size, len(self.output_names)))
        notes = np.empty((size, 5))
        arguments = self._state, rows, times, cells, filled, x, y, notes
        n = compiled_for(join_rows, *arguments)(*arguments)
        x, y, (verdict, row, topic, column, t) = x[:n], y[:n], notes[:n].T
        usable = (verdict == JOINED) & is_usable(x) & is_usable(y)
        self.tally.held += int((verdict == HELD).sum())

        if len(bad := np.flatnonzero(~usable & (verdict != HELD))):
            i = bad[0]
            if verdict[i] == STALE:
                source = self._columns[int(topic[i])].source
                reason = why_stale(self._columns, int(column[i]), source, self._max_age)
            else:
                reason = self._why_empty(block, row[i]) or self._why_refused(x[i], y[i])
            problems.append((int(row[i]), reason, len(bad)))
        for at, reason, count in sorted(problems):
            self.tally.skip(f"{self.log.row_word} {at}: {block.faults.get(at, reason)}", count)
        return Chunk(t, x, y) if usable.all() else Chunk(t[usable], x[usable], y[usable])

    def _why_empty(self, block: Block, row: float) -> str | None:
        if self.clock or not len(empty := np.flatnonzero(~block.filled[:, block.rows == row])):
            return None
        return (
            f"{self._columns[empty[0]].source} is empty (--time joins columns of different rates)"
        )
