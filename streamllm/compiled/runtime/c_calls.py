"""The C functions that the node's routines call: the system's clock, and libzmq's."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from streamllm.compiled.runtime.routine import routine
from streamllm.compiled.runtime.views import stack_ints

clock_gettime = types.ExternalFunction("clock_gettime", types.intc(types.intc, types.uintp))


@routine
def clock(kind: int) -> float:
    reading = stack_ints(2)
    clock_gettime(kind, reading.ctypes.data)
    return reading[0] + 1e-9 * reading[1]


@intrinsic
def call_zmq(typing: Any, function: Any, socket: Any, data: Any, size: Any, flags: Any) -> Any:
    """Call `int function(void *socket, void *data, size_t size, int flags)` by its address."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in args[1:]])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.intc(types.intp, types.intp, types.uintp, types.intp, types.intc), lower
