"""The entry point of `f(x)`, which returns its number without making an array for it."""

import math
from collections.abc import Callable

from streamllm.compiled.entry import check
from streamllm.compiled.protocol import ModelState
from streamllm.compiled.runtime import stack
from streamllm.compiled.runtime.objects import OBJECT, READABLE, SINGLE, count_rows, data_of
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.runtime.views import floats_at
from streamllm.compiled.status import OK


@entry_point
def first_output(state: ModelState, x: object) -> float:
    if count_rows(x, (state.n_inputs,), READABLE) != SINGLE:
        return math.nan
    inputs, out = floats_at(data_of(x), (1, state.n_inputs)), stack(state.n_outputs)
    if check(state, inputs) != OK:
        return math.nan
    state.predict(inputs[0], out)
    return out[0]


def calling(state: ModelState) -> Callable[..., float]:
    """Compile `entry(state, x)`. It gives NaN unless x is one sound sample, ready for use."""
    return first_output.compile((state._numba_type_, OBJECT))
