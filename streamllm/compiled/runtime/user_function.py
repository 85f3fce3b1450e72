"""A user's function of two vectors, called through its address.

The routines that call it are then the same for every such function, and stay in the disk cache.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import types
from numba.extending import intrinsic

from streamllm.compiled.runtime.c_calls import call_by_address
from streamllm.compiled.runtime.views import floats_at


@cache  # which also keeps the machine code alive
def with_address(function: Callable[..., float]) -> Any:
    """Compile `function(a, b)` for `call_at`, which takes its `address`. If it raises: NaN."""

    def guarded(a: int, b: int, length: int) -> float:
        try:
            return function(floats_at(a, length), floats_at(b, length))
        except Exception:
            return math.nan

    return numba.cfunc("float64(intp, intp, intp)")(guarded)


@intrinsic
def call_at(typing: Any, address: Any, a: Any, b: Any, length: Any) -> Any:
    """Call a function from `with_address` on the vectors at the addresses `a` and `b`."""
    return types.float64(*[types.intp] * 4), call_by_address
