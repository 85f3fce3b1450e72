"""Python's objects, read in place by an entry point.

Numba's dispatcher takes a microsecond to find its arguments' types and wrap them. An entry point
instead receives each object's address and reads NumPy's own description of it: `PyArrayObject` and
`PyArray_Descr` in numpy/ndarraytypes.h, which are part of NumPy's binary interface.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import binding
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from streamllm.compiled.runtime.routine import inline, routine
from streamllm.compiled.runtime.views import bytes_at, words_at

HEAD = object.__basicsize__  # every object's header, whose last word is its type
DATA, NDIM, SHAPE, DTYPE, FLAGS = 0, 1, 2, 5, 6  # words after an array's header
CHARACTER, BYTE_ORDER = 9, 10  # bytes after a dtype's header
FLOAT64, BIG_ENDIAN = ord("d"), ord(">")
READABLE = 0x001 | 0x100  # C-contiguous and aligned
WRITABLE = READABLE | 0x400

SINGLE, UNUSABLE = -1, -2

if sys.byteorder != "little" or sys.maxsize != 2**63 - 1:
    raise ImportError("streamllm needs a 64-bit little-endian machine, such as x86-64 or ARM64")


class ObjectAddress(types.Opaque):
    """An argument that arrives as it is, borrowed for the length of the call."""


OBJECT = ObjectAddress("object_address")
register_model(ObjectAddress)(models.OpaqueModel)
unbox(ObjectAddress)(lambda _, source, c: NativeValue(source))

# A symbol, unlike a constant, is resolved anew when cached code is loaded into another process.
binding.add_symbol("streamllm_ndarray", id(np.ndarray))

release_gil = types.ExternalFunction("PyEval_SaveThread", types.intp())
acquire_gil = types.ExternalFunction("PyEval_RestoreThread", types.void(types.intp))


@intrinsic
def address_of(typing: Any, thing: Any) -> Any:
    return types.intp(OBJECT), lambda _, builder, __, args: builder.ptrtoint(*args, cgutils.intp_t)


@intrinsic
def ndarray_type(typing: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        symbol = context.get_c_value(builder, cgutils.int8_t, "streamllm_ndarray")
        return builder.ptrtoint(symbol, cgutils.intp_t)

    return types.intp(), lower


@inline
def data_of(array: object) -> int:
    """The address of an array's first element."""
    return words_at(address_of(array) + HEAD, 1)[DATA]


@routine
def count_rows(candidate: object, shape: tuple[int, ...], flags: int) -> int:
    """SINGLE for a float64 array of `shape` with these flags, n for (n, *shape), else UNUSABLE."""
    if words_at(address_of(candidate) + HEAD - 8, 1)[0] != ndarray_type():
        return UNUSABLE
    array = words_at(address_of(candidate) + HEAD, FLAGS + 1)
    dtype = bytes_at(array[DTYPE] + HEAD, BYTE_ORDER + 1)
    if dtype[CHARACTER] != FLOAT64 or dtype[BYTE_ORDER] == BIG_ENDIAN:
        return UNUSABLE
    ndim = array[NDIM] & 0xFFFF_FFFF
    extra_axes = ndim - len(shape)
    if array[FLAGS] & flags != flags or not 0 <= extra_axes <= 1:
        return UNUSABLE
    lengths = words_at(array[SHAPE], ndim)
    for axis in range(len(shape)):
        if lengths[extra_axes + axis] != shape[axis]:
            return UNUSABLE
    return lengths[0] if extra_axes else SINGLE
