"""C functions that routines call: the system's clock and sleep, and others by their address."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from streamllm.compiled.runtime.routine import routine
from streamllm.compiled.runtime.views import stack_ints

clock_gettime = types.ExternalFunction("clock_gettime", types.intc(types.intc, types.uintp))
usleep = types.ExternalFunction("usleep", types.intc(types.uintc))


@routine
def clock(kind: int) -> float:
    reading = stack_ints(2)
    clock_gettime(kind, reading.ctypes.data)
    return reading[0] + 1e-9 * reading[1]


def call_by_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Lowers an intrinsic whose first argument is the address of a function of the others."""
    address, *arguments = args
    result = context.get_value_type(signature.return_type)
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


@intrinsic
def call_zmq(typing: Any, function: Any, socket: Any, data: Any, size: Any, flags: Any) -> Any:
    """Call `int function(void *socket, void *data, size_t size, int flags)` by its address."""
    return types.intc(types.intp, types.intp, types.uintp, types.intp, types.intc), call_by_address
