"""A coin that shows its other side at each look, for routines that may work in either order.

It belongs to the process, not to a model. Threads share it without a lock, so it is only a hint:
no result may depend on it.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import intrinsic

# In the middle of two cache lines that hold nothing else.
MEMORY = np.zeros(32, np.int64)
binding.add_symbol("streamllm_turn", MEMORY[16:].ctypes.data)


@intrinsic
def next_turn(typing: Any) -> Any:
    """0 and 1 in turns."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.get_c_value(builder, cgutils.intp_t, "streamllm_turn")
        turn = builder.load_atomic(pointer, "monotonic", 8)
        builder.store_atomic(builder.xor(turn, cgutils.intp_t(1)), pointer, "monotonic", 8)
        return turn

    return types.intp(), lower
