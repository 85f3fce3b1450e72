"""What routines are written with: the decorator, model state, SIMD lanes and stack scratch.

This is the only folder that touches Numba's and LLVM's internals. It holds no model's arithmetic.
"""

from streamllm.compiled.runtime.routine import inline, routine
from streamllm.compiled.runtime.state import State
from streamllm.compiled.runtime.views import stack, stack_ints, stack_lanes

__all__ = ["State", "inline", "routine", "stack", "stack_ints", "stack_lanes"]
