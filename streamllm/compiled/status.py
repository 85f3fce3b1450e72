"""What a routine returns instead of raising."""

from enum import IntEnum


class Status(IntEnum):
    """Routines return these as plain integers. Unless it is OK, nothing was written."""

    OK = 0
    WRONG_SIZE = 1
    NOT_FINITE = 2  # NaN, infinite, or beyond LARGEST
    NOT_INITIALIZED = 3


OK, WRONG_SIZE, NOT_FINITE, NOT_INITIALIZED = (status.value for status in Status)

LARGEST = 1e100  # sums of products of such values are still finite
