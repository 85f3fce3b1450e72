"""Atomic operations on a 64-bit word that threads share, given by its address."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

INT = types.int64


def pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, cgutils.intp_t.as_pointer())


@intrinsic
def load_acquire(typing: Any, address: Any) -> Any:
    """The word. No later read moves before this one."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(pointer(builder, args[0]), "acquire", 8)

    return INT(INT), lower


@intrinsic
def store_release(typing: Any, address: Any, value: Any) -> Any:
    """Set the word. No earlier write moves after this one."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[1], pointer(builder, args[0]), "release", 8)

    return types.void(INT, INT), lower


@intrinsic
def compare_and_swap(typing: Any, address: Any, expected: Any, value: Any) -> Any:
    """Set the word to `value` if it is `expected`. Returns whether it was."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = builder.cmpxchg(pointer(builder, args[0]), args[1], args[2], "acq_rel", "acquire")
        return builder.extract_value(result, 1)

    return types.boolean(INT, INT, INT), lower


@intrinsic
def fence(typing: Any) -> Any:
    """Reads stay in order across it, and so do writes. On x86 it costs no instruction."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), lower
