"""The `@routine` decorator: the one place that sets Numba's options."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import types
from numba.core.registry import CPUDispatcher

from streamllm.compiled.runtime.cache import VERSION, DiskCache

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {
    "nopython": True,
    # Without Numba's runtime there is no reference counting, and a routine that would allocate
    # does not compile. Nor does one that returns an array: pass it one to fill.
    "_nrt": False,
    # Set, so that a caller's fastmath is not inherited. No flag at all: NaN checks stay, and the
    # bits do not depend on what the optimiser did. `lanes` fuses a * b + c by a fixed rule.
    "fastmath": False,
    "error_model": "numpy",
    "forceinline": False,
    # Wrappers are a large part of the compile time, and only entry points need one.
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}


class Routine(CPUDispatcher):
    """A function compiled with our options and cache, to be called from other compiled code."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=OPTIONS | options)
        self._cache = DiskCache(function)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile once per type, not once more for every constant that a caller passes."""
        plain = {name: types.unliteral(argument) for name, argument in kws.items()}
        return super().get_call_template([types.unliteral(a) for a in args], plain)

    def __reduce__(self) -> str:
        """By name, as a plain function is, so that a user's loop can be pickled or cached."""
        return str(self.py_func.__qualname__)

    def __call__(self, *args: Any) -> Any:
        """Call from Python, to test or debug. Unlike a model's methods this may compile."""
        return self._from_python(*map(native, args))

    @cached_property
    def _from_python(self) -> Callable[..., Any]:
        return cast(Callable[..., Any], numba.njit(lambda *args: self(*args)))


def native(value: Any) -> Any:
    """Numba can take an array of the other byte order for one of its own, and misread it."""
    if isinstance(value, np.ndarray) and not value.dtype.isnative:
        return value.astype(value.dtype.newbyteorder())
    return value


def routine(function: Function) -> Function:
    """Compile `function`, on first use, as a routine. In a State class it becomes a method."""
    return cast(Function, Routine(function))


def inline(function: Function) -> Function:
    """A routine that is always inlined: for the small ones inside a hot loop."""
    return cast(Function, Routine(function, forceinline=True))


def entry_point(function: Callable[..., Any], name: str = "") -> Routine:
    """A routine that Python calls through `.compile(argument_types)`, skipping all dispatch.

    Closures made from one definition need different names, for the cache and for the linker.
    """
    function.__qualname__ = f"{name or function.__name__}_{VERSION}"
    return Routine(function, no_cpython_wrapper=False)
