"""The values of dlib's serialization format, to bytes and back.

An integer is a control byte (the sign in its top bit, the length in its low four) and then its
magnitude, little-endian. A real is two integers, mantissa and exponent. A matrix starts with its
negated sizes. Nothing says what type comes next, but dlib writes each value in just one way. The
reader accepts only that way, which is how it notices most files of another type.
"""

import math
from typing import Any

import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.errors import StreamllmError

DIGITS = {"double": 53, "float": 24}
NOT_FINITE = {32000: math.inf, 32001: -math.inf, 32002: math.nan}  # by exponent
NEGATIVE, LENGTH = 0x80, 0x0F
SMALLEST_ITEM = 4  # bytes of a real, or of a matrix


class DlibError(StreamllmError, ValueError):
    """A dlib file is damaged or of another type, or dlib has no such object."""


def decompose(value: float, scalar: str) -> tuple[int, int]:
    """A full-length mantissa less its low zero bytes, and its exponent."""
    fraction, exponent = math.frexp(value)
    mantissa, exponent = int(math.ldexp(fraction, DIGITS[scalar])), exponent - DIGITS[scalar]
    spare = ((mantissa & -mantissa).bit_length() - 1) // 8 * 8 if mantissa else 64
    return mantissa >> spare, exponent + spare


class Writer:
    def __init__(self, scalar: str) -> None:
        self.scalar, self.data = scalar, bytearray()

    def integer(self, value: int) -> None:
        length = (value.bit_length() + 7) // 8 or 1
        self.data.append(length | (NEGATIVE if value < 0 else 0))
        self.data += abs(value).to_bytes(length, "little")

    def real(self, value: float, scalar: str | None = None) -> None:
        if (scalar := scalar or self.scalar) == "float":
            if abs(value) > float(np.finfo(np.float32).max):
                raise DlibError(f"{value} is too large for a float: write the object as double")
            value = float(np.float32(value))
        for part in decompose(value, scalar):
            self.integer(part)

    def text(self, value: str) -> None:
        self.integer(len(value.encode()))
        self.data += value.encode()

    def shape(self, n_rows: int, n_columns: int) -> None:
        self.integer(-n_rows)
        self.integer(-n_columns)

    def matrix(self, values: Floats) -> None:
        self.shape(*values.shape)
        for value in values.ravel().tolist():
            self.real(value)

    def vector(self, values: Floats) -> None:
        self.matrix(values[:, None])

    def samples(self, rows: Floats) -> None:
        self.shape(len(rows), 1)
        for row in rows:
            self.vector(row)


class Reader:
    """With `scalar` None, the first real decides between float and double: their bytes differ."""

    def __init__(self, data: bytes, scalar: str | None) -> None:
        self.data, self.scalar, self.position = data, scalar, 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def take(self, count: int) -> bytes:
        if count > self.remaining:
            raise DlibError(f"it ends too soon, after {len(self.data)} bytes")
        self.position += count
        return self.data[self.position - count : self.position]

    def integer(self) -> int:
        start, control = self.position, self.take(1)[0]
        if not 1 <= control & ~NEGATIVE <= 8:
            raise DlibError(f"byte {start} is {control:#04x}, which starts no number")
        digits = self.take(control & LENGTH)
        if not digits[-1] and control != 1:
            raise DlibError(f"the integer at byte {start} is not one that dlib writes")
        return int.from_bytes(digits, "little") * (-1 if control & NEGATIVE else 1)

    def count(self, item_size: int, sign: int = 1) -> int:
        """A number of items that the rest of the file has room for."""
        start, count = self.position, sign * self.integer()
        if count < 0:
            raise DlibError(f"there is no size at byte {start}")
        if count * item_size > self.remaining:
            raise DlibError(f"the size at byte {start} is {count}, more than the file can hold")
        return count

    def real(self, scalar: str | None = None) -> float:
        start, parts = self.position, (self.integer(), self.integer())
        if parts[1] in NOT_FINITE:
            raise DlibError(f"the number at byte {start} is {NOT_FINITE[parts[1]]}")
        expected = scalar or self.scalar
        if abs(parts[1]) < 1200 and parts[0].bit_length() + parts[1] <= 1024:
            value = math.ldexp(float(parts[0]), parts[1]) if abs(parts[0]) < 2**53 else 0.0
            for found in DIGITS:
                if decompose(value, found) == parts:
                    if expected not in (None, found):
                        raise DlibError(f"byte {start} starts a {found}, not a {expected}")
                    self.scalar = self.scalar or found
                    return value
        raise DlibError(f"there is no {expected or 'real number'} at byte {start}")

    def text(self) -> str:
        try:
            return self.take(self.count(1)).decode()
        except UnicodeDecodeError:
            raise DlibError(f"the string before byte {self.position} is not UTF-8") from None

    def shape(self, column: bool) -> tuple[int, int]:
        start, n_rows = self.position, self.count(SMALLEST_ITEM, sign=-1)
        n_columns = self.count(SMALLEST_ITEM * n_rows, sign=-1)
        if n_columns != 1 if column else (n_columns and not n_rows):
            raise DlibError(f"a matrix of {n_rows} by {n_columns} cannot stand at byte {start}")
        return n_rows, n_columns

    def matrix(self, column: bool = False) -> Floats:
        shape = self.shape(column)
        return np.array([self.real() for _ in range(math.prod(shape))]).reshape(shape)

    def vector(self) -> Floats:
        return self.matrix(column=True).ravel()

    def samples(self) -> list[Any]:
        return [self.vector() for _ in range(self.shape(column=True)[0])]
