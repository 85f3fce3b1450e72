"""One sample at a time, from a user's own compiled loop.

Each routine takes 1-D arrays of any real type and stride, and returns a Status. Where it must, it
works on a float64 copy on the stack, so a model is compiled only once and `out` may be `x` or `y`.
"""

import math
from typing import Any

from numpy import intp

from streamllm.compiled.protocol import ALL, OBSERVE, Floats, LearnerState, ModelState
from streamllm.compiled.runtime import inline, routine, stack
from streamllm.compiled.runtime.copying import header_of
from streamllm.compiled.runtime.views import floats_or
from streamllm.compiled.status import LARGEST, NOT_FINITE, NOT_INITIALIZED, OK, WRONG_SIZE


@inline
def is_finite(values: Floats) -> bool:
    """Whether every value is a number within +-LARGEST."""
    finite = True
    for j in range(len(values)):
        finite &= abs(values[j]) <= LARGEST
    return finite


@inline
def copy(source: Floats, target: Floats) -> None:
    if source.ctypes.data != target.ctypes.data:
        for j in range(len(target)):
            target[j] = source[j]


@inline
def overlap(a: Floats, b: Floats) -> bool:
    first, second = intp(a.ctypes.data), intp(b.ctypes.data)  # unsigned + signed is a float
    return bool(first < second + 8 * b.size and second < first + 8 * a.size)


@inline
def admit(state: ModelState, given: Floats, into: Floats) -> int:
    """Check a vector, as copied `into` one of the right length. That may be `given` itself."""
    if not state.is_initialized():
        return NOT_INITIALIZED
    if given.shape != into.shape:
        return WRONG_SIZE
    for j in range(len(into)):
        if into.ctypes.data != given.ctypes.data:
            into[j] = given[j]
        if not abs(into[j]) <= LARGEST:
            return NOT_FINITE
    return OK


@inline
def apply(state: ModelState, x: Floats, out: Floats) -> int:
    """out = f(x), for any model or function object."""
    if x.shape != (state.n_inputs,) or out.shape != (state.n_outputs,):
        return WRONG_SIZE
    spare = stack(len(x))
    inputs, result = floats_or(x, spare), floats_or(out, stack(len(out)))
    if overlap(inputs, result):
        inputs = spare
    status = admit(state, x, inputs)
    if status == OK:
        state.predict(inputs, result)
        copy(result, out)
    return status


@routine
def apply_sparse(state: Any, indices: Any, values: Floats, out: Floats) -> int:
    """`apply` for a multiclass function, where x is 0 but for x[indices] = values."""
    if not state.is_initialized():
        return NOT_INITIALIZED
    if indices.shape != values.shape or out.shape != (state.n_outputs,):
        return WRONG_SIZE
    for i in range(len(indices)):
        if indices[i] < 0:
            return WRONG_SIZE
    if not is_finite(values):
        return NOT_FINITE
    result = stack(state.n_outputs)
    state.predict_sparse(indices, values, result)
    copy(result, out)
    return OK


@inline
def train(state: LearnerState, x: Floats, y: Floats, flags: int = ALL) -> int:
    """Learn one sample. `flags`, made of `Train` members, is for an LLM."""
    inputs, labels = stack(state.n_inputs), stack(state.n_labels)
    status = admit(state, x, inputs) or admit(state, y, labels)
    if status == OK:
        state.atomic_learn(inputs, labels, flags)
    return status


@inline
def step(state: LearnerState, x: Floats, y: Floats, out: Floats) -> int:
    """`apply`, then `train`."""
    inputs, labels = stack(state.n_inputs), stack(state.n_labels)
    result = floats_or(out, stack(state.n_outputs))
    status = admit(state, x, inputs) if out.shape == (state.n_outputs,) else WRONG_SIZE
    status = status or admit(state, y, labels)
    if status == OK:
        state.atomic_step(inputs, labels, result)
        copy(result, out)
    return status


@inline
def copy_to(state: LearnerState, other: LearnerState) -> int:
    """Make `other` what `state` is between two steps. It is WRONG_SIZE unless they are alike."""
    return state.copy_to(header_of(other), False)


@routine
def jacobian(state: Any, x: Floats, out: Floats) -> int:
    """out[k, j] = d f_k / d x_j, for a Local Linear Map."""
    inputs, result = stack(state.n_inputs), stack((state.n_outputs, state.n_inputs))
    status = admit(state, x, inputs) if out.shape == result.shape else WRONG_SIZE
    if status == OK:
        state.jacobian(inputs, result)
        for k in range(state.n_outputs):
            copy(result[k], out[k])
    return status


@routine
def std(state: Any, x: Floats, out: Floats) -> int:
    """out = the predictive deviation of each output, for an AdaptiveLLM."""
    inputs, result = stack(state.n_inputs), stack(state.n_outputs)
    status = admit(state, x, inputs) if out.shape == result.shape else WRONG_SIZE
    if status == OK:
        state.std(inputs, result)
        copy(result, out)
    return status


@routine
def novelty(state: Any, x: Floats) -> float:
    """An AdaptiveLLM's novelty at x. Above 1 is unknown ground, and a refused x is infinite."""
    inputs, result = stack(state.n_inputs), stack(1)
    if admit(state, x, inputs) != OK:
        return math.inf
    state.novelty(inputs, result)
    return result[0]


@inline
def observe(state: Any, x: Floats, y: Floats) -> int:
    """Update an AdaptiveLLM's disturbance, and learn nothing. It needs the model's dt."""
    return train(state, x, y, OBSERVE) if state.dt else NOT_INITIALIZED


@routine
def disturbance(state: Any, out: Floats) -> int:
    """out = what an AdaptiveLLM's map leaves unexplained right now. It needs the model's dt."""
    if not state.dt:
        return NOT_INITIALIZED
    if out.shape != (state.n_outputs,):
        return WRONG_SIZE
    copy(state.disturbance, out)
    return OK
