"""Routines that C code calls, with a state as one `void *`."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core import types
from numba.extending import intrinsic, models, register_model

from streamllm.compiled.runtime.routine import Routine
from streamllm.compiled.runtime.state_type import WORD, StateType, make_state


class Handle(types.Type):
    """The address of a state of one type."""

    def __init__(self, state: StateType) -> None:
        self.state, self.cacheable = state, state.cacheable
        super().__init__(f"handle({state})")


register_model(Handle)(lambda dmm, kind: models.PrimitiveModel(dmm, kind, WORD))


@intrinsic
def state_of(typing: Any, handle: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return make_state(context, builder, handle.state, args[0])._getvalue()

    return handle.state(handle), lower


@cache
def c_address(function: Callable[..., int], state: StateType) -> int:
    """Compile `function(handle, *words)` with C's calling convention, for the process's life."""
    arguments = (Handle(state), *[types.int64] * (function.__code__.co_argcount - 1))
    c_routine(function).compile(types.int32(*arguments))
    result = c_routine(function).overloads[arguments]
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


@cache
def c_routine(function: Callable[..., int]) -> Routine:
    return Routine(function, no_cfunc_wrapper=False)
