"""Entry points: what a model's Python methods call, with one sample or a batch.

They take the caller's arrays as they are, if those are contiguous float64 of the right shape. For
anything else they return WRONG_SIZE, and Python converts it or explains. A batch is checked whole
before its first row is used, and runs without the GIL. A single sample keeps the GIL, which another
thread might not give back for milliseconds.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import types

from streamllm.compiled.loop import is_finite, overlap
from streamllm.compiled.protocol import Floats, LearnerState, ModelState
from streamllm.compiled.runtime import inline
from streamllm.compiled.runtime.objects import (
    OBJECT,
    READABLE,
    SINGLE,
    UNUSABLE,
    WRITABLE,
    acquire_gil,
    count_rows,
    data_of,
    release_gil,
)
from streamllm.compiled.runtime.routine import Routine, entry_point
from streamllm.compiled.runtime.views import floats_at
from streamllm.compiled.status import NOT_FINITE, NOT_INITIALIZED, OK, WRONG_SIZE

Entry = Callable[..., int]
Shape = Callable[[Any], tuple[int, ...]]

TRAIN_ONLY = -1  # as a delay: predict nothing


@inline
def per_output(state: ModelState) -> tuple[int, ...]:
    return (state.n_outputs,)


@inline
def per_output_and_input(state: ModelState) -> tuple[int, ...]:
    return (state.n_outputs, state.n_inputs)


@inline
def one_value(state: ModelState) -> tuple[int, ...]:
    return (1,)


@inline
def check(state: ModelState, rows: Floats) -> int:
    if not state.is_initialized():
        return NOT_INITIALIZED
    return OK if is_finite(floats_at(rows.ctypes.data, rows.size)) else NOT_FINITE


@cache
def reader(method: Any, shape_of: Shape) -> Routine:
    def read(state: ModelState, x: object, out: object) -> int:
        shape = shape_of(state)
        count = count_rows(x, (state.n_inputs,), READABLE)
        if count == UNUSABLE or count != count_rows(out, shape, WRITABLE):
            return WRONG_SIZE
        inputs = floats_at(data_of(x), (abs(count), state.n_inputs))
        results = floats_at(data_of(out), (abs(count), *shape))
        if overlap(inputs, results):
            return WRONG_SIZE
        thread = 0 if count == SINGLE else release_gil()
        status = check(state, inputs)
        if status == OK:
            for t in range(len(inputs)):
                method(state, inputs[t], results[t])
        if thread:
            acquire_gil(thread)
        return status

    return entry_point(read, f"read_{method.__name__}")


@entry_point
def learn(state: LearnerState, x: object, y: object, out: object, delay: int, flags: int) -> int:
    count = count_rows(x, (state.n_inputs,), READABLE)
    if count == UNUSABLE or count != count_rows(y, (state.n_labels,), READABLE):
        return WRONG_SIZE
    inputs = floats_at(data_of(x), (abs(count), state.n_inputs))
    labels = floats_at(data_of(y), (abs(count), state.n_labels))
    results = floats_at(0, (0, 0))
    if delay != TRAIN_ONLY:
        if count != count_rows(out, (state.n_outputs,), WRITABLE):
            return WRONG_SIZE
        results = floats_at(data_of(out), (abs(count), state.n_outputs))
        if overlap(inputs, results) or overlap(labels, results):
            return WRONG_SIZE
    thread = 0 if count == SINGLE else release_gil()
    status = check(state, inputs) or check(state, labels)
    if status == OK:
        for t in range(len(inputs)):
            if delay == 0:
                state.atomic_step(inputs[t], labels[t], results[t])
                continue
            if delay > 0:
                state.predict(inputs[t], results[t])
            if t >= delay:
                known = t - max(delay, 0)
                state.atomic_learn(inputs[known], labels[known], flags)
    if thread:
        acquire_gil(thread)
    return status


@entry_point
def copy_to(state: LearnerState, target: int) -> int:
    return state.copy_to(target, True)


def reading(state: ModelState, method: str, shape_of: Shape = per_output) -> Entry:
    """Compile `entry(state, x, out)`, which runs `state.method(x, out)` on each row."""
    entry = reader(getattr(type(state), method), shape_of)
    return entry.compile((state._numba_type_, OBJECT, OBJECT))


def learning(state: LearnerState) -> Entry:
    """Compile `entry(state, x, y, out, delay, flags)`: predict row t, then learn row t - delay."""
    return learn.compile((state._numba_type_, OBJECT, OBJECT, OBJECT, types.int64, types.int64))


def copying(state: LearnerState) -> Entry:
    """Compile `entry(state, other.address)`, which copies the state into the other."""
    return copy_to.compile((state._numba_type_, types.int64))
