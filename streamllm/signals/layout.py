"""From resolved selections to the columns of the joining rule."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamllm.compiled.join import JoinState
from streamllm.errors import SettingError
from streamllm.signals.grammar import Term, listing


class Column(NamedTuple):
    """One selected value: its role (an option's name), its term's place there, and its source."""

    role: str
    rank: int
    term: Term
    topic: int
    source: str

    @property
    def name(self) -> str:
        return self.term.name(self.source)


def in_role(columns: Sequence[Column], role: str) -> list[int]:
    """The columns of one role, in the order in which the user wrote them."""
    chosen = [i for i, column in enumerate(columns) if column.role == role]
    return sorted(chosen, key=lambda i: columns[i].rank)


def names_in_role(columns: Sequence[Column], role: str) -> tuple[str, ...]:
    return tuple(columns[i].name for i in in_role(columns, role))


def join_state(
    columns: Sequence[Column], topics: Mapping[str, Sequence[int]], max_age: float
) -> JoinState:
    """An empty state. `topics` lists those of each role."""
    if len(switch := names_in_role(columns, "learn-if")) > 1:
        raise SettingError(f"--learn-if must be one value, but is {listing(switch)}")
    every = np.arange(1 + max(topic for role in topics.values() for topic in role))
    topic = np.array([column.topic for column in columns], np.int64)
    widths = np.bincount(topic, minlength=len(every))
    return JoinState(
        topic=topic,
        order=np.array([column.term.order for column in columns], np.int64),
        tau=np.array([column.term.tau for column in columns], np.float64),
        members=np.argsort(topic, kind="stable"),
        start=np.cumsum(widths) - widths,
        stop=np.cumsum(widths),
        prediction_needs=np.isin(every, [*topics["x"], *topics["query"]]).astype(np.int64),
        label_needs=np.isin(every, [*topics["x"], *topics["y"]]).astype(np.int64),
        x_columns=np.array(in_role(columns, "x"), np.int64),
        y_columns=np.array(in_role(columns, "y"), np.int64),
        query_columns=np.array(in_role(columns, "query"), np.int64),
        label_topic=next(iter(topics["y"]), -1),
        switch_topic=next(iter(topics["learn-if"]), -1),
        max_age=float(max_age),
    )


def why_stale(columns: Sequence[Column], column: int, topic: str, max_age: float) -> str:
    """Words for a state's `stale_column` and the name of its `stale_topic`."""
    if column >= 0:
        return f"{columns[column].name} has no value: a derivative needs two finite ones in a row"
    return f"{topic} has no value from the {max_age:g} s before (see --max-age and --time)"
