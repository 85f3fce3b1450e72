"""Arrays that own nothing: scratch on the stack, and other views of memory that exists already."""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from streamllm.compiled.runtime.lanes import LANES, VECTOR, WIDTH

ALIGNMENT = 8 * WIDTH


def make_view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-ordered array of type `kind` over the memory at `data`."""
    element = context.get_data_type(kind.dtype)
    strides = [cgutils.intp_t(context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    pointer = builder.bitcast(data, element.as_pointer())
    populate_array(array, pointer, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def array_of(dtype: Any, shape: Any) -> Any:
    """The type of an array whose shape is an integer or a tuple of type `shape`."""
    return types.Array(dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")


def integers(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    """An integer, or a tuple of them, as a list."""
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, value, kind, types.intp)]
    pairs = zip(cgutils.unpack_tuple(builder, value), kind, strict=True)
    return [context.cast(builder, item, item_kind, types.intp) for item, item_kind in pairs]


def scratch(dtype: Any) -> Callable[..., Any]:
    """`f(shape)`: an uninitialised array that lasts until the routine returns.

    Never call it inside a loop, where each turn would take more of the stack.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape, size = integers(context, builder, args[0], signature.args[0]), cgutils.intp_t(1)
        for length in shape:
            size = builder.mul(size, length)
        data = builder.alloca(context.get_data_type(dtype), size=size)
        data.align = ALIGNMENT
        return make_view(context, builder, signature.return_type, data, shape)

    return intrinsic(lambda typing, shape: (array_of(dtype, shape)(shape), lower))


def at_address(dtype: Any) -> Callable[..., Any]:
    """`f(address, shape)`: the array at an address that the caller vouches for."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = integers(context, builder, args[1], signature.args[1])
        data = builder.inttoptr(args[0], cgutils.voidptr_t)
        return make_view(context, builder, signature.return_type, data, shape)

    return intrinsic(lambda typing, at, shape: (array_of(dtype, shape)(at, shape), lower))


stack, stack_ints, stack_lanes = scratch(types.float64), scratch(types.int64), scratch(LANES)
floats_at, words_at, bytes_at = map(at_address, (types.float64, types.int64, types.uint8))


@intrinsic
def flat(typing: Any, blocks: Any) -> Any:
    """A C-ordered array of Lanes as 1-D floats: lane i of `blocks[b]` is `[b * WIDTH + i]`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(blocks)(context, builder, args[0])
        size = builder.mul(array.nitems, cgutils.intp_t(WIDTH))
        return make_view(context, builder, signature.return_type, array.data, [size])

    return (types.float64[::1](blocks), lower) if blocks.layout == "C" else None


@intrinsic
def unpacked(typing: Any, blocks: Any) -> Any:
    """A C-ordered array of Lanes as floats, with the lanes as one more axis."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(blocks)(context, builder, args[0])
        shape = [*cgutils.unpack_tuple(builder, array.shape), cgutils.intp_t(WIDTH)]
        return make_view(context, builder, signature.return_type, array.data, shape)

    result = types.Array(types.float64, blocks.ndim + 1, "C")
    return (result(blocks), lower) if blocks.layout == "C" else None


def vector_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = integers(context, builder, args[1], signature.args[1])
    element = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(element, VECTOR.as_pointer())


def holds_floats(array: Any) -> bool:
    return bool(array.layout == "C" and array.dtype == types.float64)


@intrinsic
def floats_or(typing: Any, array: Any, substitute: Any) -> Any:
    """`array` if by its type it is writable, contiguous float64, else `substitute`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0] if array == substitute else args[1]

    return substitute(array, substitute), lower


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The eight floats from `array[index]` on, as Lanes. All eight must exist."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(vector_pointer(context, builder, signature, args), align=8)

    return (LANES(array, index), lower) if holds_floats(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write Lanes to the eight floats from `array[index]` on. All eight must exist."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], vector_pointer(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return (types.void(array, index, LANES), lower) if holds_floats(array) else None
