"""Answering a packed sample whose layout is known, without decoding it."""

from collections.abc import Callable

import numpy as np
from numba.core import types

from streamllm.compiled.loop import is_finite
from streamllm.compiled.protocol import ModelState
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.objects import OBJECT, address_of
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.runtime.views import bytes_at, floats_at

CONTENT = bytes.__basicsize__ - 1  # where a bytes object's content starts
UNLIKE = -1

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

    Number i is `words[i]` as a native word. `places[i]` is the index of its lowest byte in the
    message, the step to the next, and their count. `mask` is 255 at every other byte.
    """

    def __init__(self, message: bytes, places: list[Place]) -> None:
        packed, mask = np.frombuffer(message, np.uint8), np.full(len(message), 255, np.uint8)
        mask[[lowest + b * step for lowest, step, size in places for b in range(size)]] = 0
        words = np.zeros(len(places), np.int64)
        super().__init__(message=packed, mask=mask, places=np.array(places, np.int32), words=words)

    @inline
    def read(self, address: int) -> bool:
        """From the message at `address` to the words. False if it has another layout."""
        given, differences = bytes_at(address, len(self.message)), 0
        for i in range(len(given)):
            differences |= (given[i] ^ self.message[i]) & self.mask[i]
        for i in range(len(self.words)):
            lowest, step, size = address + self.places[i, 0], self.places[i, 1], self.places[i, 2]
            if step == -1 and size == 8:  # with constants, it is two instructions
                self.words[i] = get_word(lowest, -1, 8)
            else:
                self.words[i] = get_word(lowest, step, size)
        return differences == 0

    @inline
    def write(self) -> None:
        """From the words to the message, which has no bin."""
        for i in range(len(self.words)):
            lowest, size = self.message.ctypes.data + self.places[i, 0], self.places[i, 2]
            if size == 8:
                put_word(self.words[i], lowest, 8)
            else:
                put_word(self.words[i], lowest, size)


class Exchange(State):
    """A `sample` of words (id, t, x, label, query), and its `answer` of (id, t, y, residual).

    `n_labels` is 0 if there is neither label nor residual. `at_x` is the prediction at x.
    """

    def __init__(self, sample: Layout, answer: Layout, n_outputs: int, n_labels: int) -> None:
        super().__init__(sample=sample, answer=answer, at_x=np.zeros(n_outputs), n_labels=n_labels)


@entry_point
def respond(model: ModelState, exchange: Exchange, payload: object, now: float) -> int:
    """Write the answer to `payload`, which is bytes of the sample's length. Returns its id.

    UNLIKE, unless it has the sample's layout and finite numbers.
    """
    sample, answer, n, m = exchange.sample, exchange.answer, model.n_inputs, model.n_outputs
    given = floats_at(sample.words.ctypes.data, len(sample.words))
    written = floats_at(answer.words.ctypes.data, len(answer.words))
    if not sample.read(address_of(payload) + CONTENT):
        return UNLIKE
    if sample.words[0] < 0 or not is_finite(given[1:]):
        return UNLIKE
    x, label, query = given[2 : 2 + n], given[2 + n :], given[2 + n + exchange.n_labels :]
    y, residual, at_x = written[2 : 2 + m], written[2 + m :], exchange.at_x
    model.predict(x, at_x)
    for k in range(m):
        y[k] = at_x[k]
    if len(query):
        model.predict(query, y)
    for k in range(exchange.n_labels):
        residual[k] = label[k] - at_x[k]
    answer.words[0] = sample.words[0]
    written[1] = given[1] if sample.places[1, 2] else now
    answer.write()
    return sample.words[0]


def responding(model: ModelState) -> Callable[..., int]:
    """Compile `respond` for this kind of model."""
    empty = Layout(b"", [ABSENT])
    exchange = Exchange(empty, empty, 0, 0)
    return respond.compile((model._numba_type_, exchange._numba_type_, OBJECT, types.float64))
