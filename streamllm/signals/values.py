"""Numbers out of decoded messages. Nil, text and booleans are never taken for numbers."""

import math
import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamllm.errors import SampleError

NUMBERS = frozenset({float, int})

# The only dtypes read from msgpack-numpy's layout, in which an object array would be a pickle.
DTYPES = {
    order + code: np.dtype(order + code)
    for order in "<>|"
    for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1")
}


class SignalError(SampleError):
    """A message lacks a selected field, or holds something else than numbers in it."""


def is_packed(value: Any) -> bool:
    """Whether `value` is a map in msgpack-numpy's layout."""
    return type(value) is dict and b"nd" in value


def unpack(value: Any, name: str) -> Any:
    """Bin, msgpack-numpy's layout and arrays as a flat list or a scalar; anything else as it is."""
    if type(value) is bytes:
        if len(value) % 8:
            raise SignalError(f"{name} is {len(value)} bytes, but bin holds float64 of 8 each")
        return np.frombuffer(value, "<f8").tolist()
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if not is_packed(value):
        return value
    code, data, shape = value.get(b"type"), value.get(b"data"), value.get(b"shape", [])
    code = code.decode("latin-1") if type(code) is bytes else code
    if type(code) is not str or code not in DTYPES or value.get(b"kind"):
        raise SignalError(f"{name} is an array of type {reprlib.repr(code)}, not of plain numbers")
    sized = type(shape) is list and len(shape) <= 32 and all(type(n) is int for n in shape)
    if not (
        sized and type(data) is bytes and len(data) == math.prod(shape) * DTYPES[code].itemsize
    ):
        raise SignalError(f"{name} is an array whose data do not fit shape {reprlib.repr(shape)}")
    values = np.frombuffer(data, DTYPES[code]).tolist()
    return values if shape else values[0]


def check_numbers(values: Sequence[Any], names: Sequence[str] | str) -> None:
    """Refuse the first value that is no number. `names` is one for each, or that of the array."""
    for i, value in enumerate(values):
        if type(value) not in NUMBERS:
            name = f"{names}[{i}]" if isinstance(names, str) else names[i]
            found = "nil" if value is None else reprlib.repr(value)
            raise SignalError(f"{name} is {found}, but must be a number")


def _numbers(value: Any, name: str) -> list[float]:
    if type(value) is not list:
        value = unpack(value, name)
        if type(value) is not list:
            check_numbers([value], [name])
            return [value]
    if not NUMBERS.issuperset(map(type, value)):
        check_numbers(value, name)
    return value


def read_vector(value: Any, name: str) -> NDArray[np.float64]:
    """A number, a number array, bin or msgpack-numpy's layout, as a new float64 vector."""
    return np.array(_numbers(value, name), np.float64)


def vector_reader(width: int, name: str) -> Callable[[Any], NDArray[np.float64]]:
    """`read_vector` for a known width, into one buffer that each call overwrites."""
    out = np.empty(width)
    fill = partial(Struct(f"{width}d").pack_into, out.data, 0)

    def read(value: Any) -> NDArray[np.float64]:
        if type(value) is not list or not NUMBERS.issuperset(map(type, value)):
            value = _numbers(value, name)
        if len(value) != width:
            raise SignalError(f"{name} has {len(value)} values, but must have {width}")
        fill(*value)
        return out

    return read
