"""A model's routines for a C caller: each vector is an address and a length."""

from streamllm.compiled import loop
from streamllm.compiled.runtime.foreign import state_of
from streamllm.compiled.runtime.views import floats_at


def apply(model: int, x: int, n_x: int, out: int, n_out: int) -> int:
    return loop.apply(state_of(model), floats_at(x, n_x), floats_at(out, n_out))


def train(model: int, x: int, n_x: int, y: int, n_y: int) -> int:
    return loop.train(state_of(model), floats_at(x, n_x), floats_at(y, n_y))


def step(model: int, x: int, n_x: int, y: int, n_y: int, out: int, n_out: int) -> int:
    return loop.step(state_of(model), floats_at(x, n_x), floats_at(y, n_y), floats_at(out, n_out))


def copy_to(model: int, other: int) -> int:
    return state_of(model).copy_to(other, False)


def observe(model: int, x: int, n_x: int, y: int, n_y: int) -> int:
    return loop.observe(state_of(model), floats_at(x, n_x), floats_at(y, n_y))


def disturbance(model: int, out: int, n_out: int) -> int:
    return loop.disturbance(state_of(model), floats_at(out, n_out))
