"""Reading and writing packed messages whose layout is known, without decoding them."""

import numpy as np
from numba.core import types

from streamllm.compiled.protocol import Floats
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.views import bytes_at, words_at

Place = tuple[int, int, int]
ABSENT: Place = 0, 0, 0  # of a word that stays 0


@inline
def get_word(lowest: int, step: int, size: int) -> int:
    word = 0
    for b in range(size):
        word |= types.int64(bytes_at(lowest + b * step, 1)[0]) << 8 * b
    return word


@inline
def put_word(word: int, lowest: int, size: int) -> None:
    """Big-endian: the other bytes lie in front of the address `lowest`."""
    target = bytes_at(lowest - size + 1, size)
    for b in range(size):
        target[size - 1 - b] = word >> 8 * b


class Layout(State):
    """A packed `message`, and where the numbers lie in any other of its layout.

    Each number is read to a native word, integer or not. `places[i]` is the index of its lowest
    byte in the message, the step to the next, and their count. `mask` is 255 at every other byte.
    """

    def __init__(self, message: bytes, places: list[Place]) -> None:
        packed, mask = np.frombuffer(message, np.uint8), np.full(len(message), 255, np.uint8)
        mask[[lowest + b * step for lowest, step, size in places for b in range(size)]] = 0
        super().__init__(message=packed, mask=mask, places=np.array(places, np.int32))

    @inline
    def has(self, i: int) -> bool:
        return self.places[i, 2] > 0

    @inline
    def read(self, given: np.ndarray, numbers: Floats) -> bool:
        """From the bytes that `given` starts with. False if it has another layout."""
        address, differences = types.int64(given.ctypes.data), 0
        words = words_at(numbers.ctypes.data, len(numbers))
        for i in range(len(self.message)):
            differences |= (given[i] ^ self.message[i]) & self.mask[i]
        for i in range(len(words)):
            lowest, step, size = address + self.places[i, 0], self.places[i, 1], self.places[i, 2]
            if step == -1 and size == 8:  # with constants, it is two instructions
                words[i] = get_word(lowest, -1, 8)
            else:
                words[i] = get_word(lowest, step, size)
        return differences == 0

    @inline
    def write(self, numbers: Floats) -> None:
        """Into the message, which has no bin."""
        address = types.int64(self.message.ctypes.data)
        words = words_at(numbers.ctypes.data, len(numbers))
        for i in range(len(words)):
            lowest, size = address + self.places[i, 0], self.places[i, 2]
            if size == 8:
                put_word(words[i], lowest, 8)
            else:
                put_word(words[i], lowest, size)
