"""A log as messages again, each with the time at which it is due."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from time import monotonic, sleep
from typing import Any

import numpy as np

from streamllm.compiled.join import RESTART
from streamllm.logs.base import Kind, Message, MessageLog, Table, Tally
from streamllm.logs.samples import Samples
from streamllm.logs.table_samples import Clock
from streamllm.net.messages import SAMPLE
from streamllm.signals.grammar import split_topic

LONGEST_PAUSE = 10.0  # seconds of the log

Fields = dict[str, int | list[int]]  # a message's keys, and the columns that fill each


class TableMessages(MessageLog):
    """Each row as a message for each topic that has values in it.

    A column named `joints.q[0]` is an element of the field `q` of the topic `joints`, and one with
    a plain name a field of `sample`. So a column is selected by the same name in both.
    """

    def __init__(self, table: Table, clock: Clock | None, tally: Tally) -> None:
        super().__init__(table.path)
        self._table, self._clock, self._tally = table, clock, tally
        self._topics: dict[str, Fields] = {}
        self._wanted: list[tuple[int, Kind]] = []
        for i in table.signals():
            if not (clock and i == clock.column):
                topic, prefix = split_topic(name := table.names[i])
                fields = self._topics.setdefault(topic, {})
                _add(fields, name.lstrip("/").removeprefix(prefix), len(self._wanted))
                self._wanted.append((i, "switch"))

    def topics(self) -> list[str]:
        return list(self._topics)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        table, clock = self._table, self._clock
        chosen = {topic: fields for topic, fields in self._topics.items() if topic in topics}
        timing: list[tuple[int, Kind]] = [(clock.column, "time")] if clock else []
        for block in table.blocks(self._wanted + timing):
            times = clock.seconds(block.cells[-1]) if clock else block.rows
            rows = zip(block.rows, times, block.cells.T, block.filled.T, strict=True)
            for row, t, cells, filled in rows:
                if row in block.faults or not np.isfinite(t):
                    reason = block.faults.get(row, "its time is empty or not finite")
                    self._tally.skip(f"{table.row_word} {row}: {reason}")
                    continue
                values = cells.tolist()
                for i in np.flatnonzero(~filled):
                    values[i] = None
                stamp = {table.names[clock.column]: values[-1]} if clock else {}
                for topic, fields in chosen.items():
                    if content := _content(fields, values):
                        yield Message(topic, float(t), stamp | content)


def _add(fields: Fields, key: str, column: int) -> None:
    """Gather q[0], q[1], ... into one array."""
    if element := re.fullmatch(r"(.+)\[(\d+)\]", key):
        array = fields.setdefault(element[1], []) if element[2] == "0" else fields.get(element[1])
        if isinstance(array, list) and len(array) == int(element[2]):
            array.append(column)
            return
    fields[key] = column


def _content(fields: Fields, values: list[float | None]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, place in fields.items():
        if isinstance(place, int):
            if values[place] is not None:
                content[key] = values[place]
        elif any(values[i] is not None for i in place):
            content[key] = [values[i] for i in place]
    return content


def sample_messages(samples: Samples, timed: bool) -> Iterator[Message]:
    """The joined samples, as the node takes them when it has no selections."""
    ids = count()
    for chunk in samples:
        for t, x, y in zip(chunk.t.tolist(), chunk.x.tolist(), chunk.y.tolist(), strict=True):
            yield Message(
                SAMPLE, t, {"id": next(ids), "x": x, "y": y} | ({"t": t} if timed else {})
            )


def paced(messages: Iterable[Message], speed: float, rate: float | None) -> Iterator[Message]:
    """Hold each message back until it is due. With a rate, each new time is one tick.

    A clock that steps far back begins a new run, which follows at once.
    """
    due, latest = 0.0, None
    for message in messages:
        step = 0.0 if latest is None else message.arrival - latest
        if latest is None:
            due = monotonic()
        if latest is None or step > 0 or step < -RESTART or rate:
            latest = message.arrival
            pause = (step != 0) / rate if rate else min(max(step, 0.0), LONGEST_PAUSE)
            due += pause / speed
        if (wait := due - monotonic()) > 0:
            sleep(wait)
        yield message
