"""How Python calls the joining rule: a message at a time, or a block of a table at a time."""

from collections.abc import Callable
from typing import Any

import numba

from streamllm.compiled.join import NOTHING, JoinState
from streamllm.compiled.runtime.routine import Routine, entry_point


@entry_point
def join_accept(state: JoinState, topic: int, t: float, labelled: bool) -> None:
    state.accept(topic, t, labelled)


@entry_point
def join_sample(state: JoinState) -> bool:
    return state.sample()


@entry_point
def join_label(state: JoinState, hurry: bool) -> int:
    return state.label(hurry)


@entry_point
def join_rows(
    state: JoinState, rows: Any, times: Any, cells: Any, filled: Any, x: Any, y: Any, notes: Any
) -> int:
    """Feed rows in, as one message for each topic that is `filled`, and take the labels out.

    `cells` is (columns, rows) and `filled` (topics, rows). With no rows, every waiting label is
    taken. Label n goes to `x[n]` and `y[n]`, and `notes[n]` is its verdict, its row, the topic and
    column that made it stale, and its time. Returns the number of labels.
    """
    n = 0
    for i in range(max(len(rows), 1)):
        if len(rows):
            state.place = rows[i]
            for column in range(len(cells)):
                state.incoming[column] = cells[column, i]
            for topic in range(len(filled)):
                if filled[topic, i]:
                    state.accept(topic, times[i], True)
        while True:
            verdict = state.label(len(rows) == 0)
            if verdict == NOTHING:
                break
            for j in range(x.shape[1]):
                x[n, j] = state.label_x[j]
            for j in range(y.shape[1]):
                y[n, j] = state.label_y[j]
            notes[n, 0], notes[n, 1] = verdict, state.label_place
            notes[n, 2], notes[n, 3] = state.stale_topic, state.stale_column
            notes[n, 4] = state.label_t
            n += 1
    return n


def compiled_for(function: Routine, *arguments: Any) -> Callable[..., Any]:
    """The entry point, without dispatch: later arguments must have the types of these."""
    return function.compile(tuple(map(numba.typeof, arguments)))
