"""Answering a steady stream of samples without decoding each one.

Such samples differ only in the bytes of their numbers, and so do their answers. Once one has been
decoded, the next are read by picking out those bytes and comparing all the others.
"""

from collections.abc import Callable, Sequence
from time import monotonic, time
from typing import Any

import msgpack
import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.compiled.wire import ABSENT, UNLIKE, Exchange, Layout, Place
from streamllm.net.messages import PREDICTION, Message
from streamllm.net.predictor import Predictor
from streamllm.net.sockets import MORE
from streamllm.net.stats import Sequences

TOPIC = PREDICTION.encode()
SMALLEST_ID = 128  # a smaller one shares its byte with msgpack's type marker

# Given a sample that has been answered: its id, t, x, label and the prediction at x.
Sequel = Callable[[Any, float, Floats, Floats | None, Floats], None]


def is_regular(sample: Message) -> bool:
    """Whether it holds nothing but float64 numbers and an unsigned id."""

    def fits(name: Any, value: Any) -> bool:
        if name in ("x", "y", "query"):
            is_array = type(value) is list and all(type(item) is float for item in value)
            return is_array or type(value) is bytes
        if name == "id":
            return type(value) is int and value >= SMALLEST_ID
        return name == "t" and type(value) is float

    return all(fits(*field) for field in sample.items())


def places_of(value: Any, end: int) -> list[Place]:
    """Of the numbers in a value that ends at `end`. Only those in a bin are little-endian."""
    if type(value) is bytes:
        return [(start, 1, 8) for start in range(end - len(value), end, 8)]
    numbers = value if type(value) is list else [value]
    stride = len(msgpack.packb(numbers[0]))  # a type marker, and then the number
    return [(end - 1 - stride * k, -1, stride - 1) for k in reversed(range(len(numbers)))]


def layout_of(message: Message, vectors: Sequence[str]) -> Layout:
    """Its words are id and t, present or not, and then those of `vectors` that are."""
    places, end = {"id": [ABSENT], "t": [ABSENT]}, len(msgpack.packb({}))
    for name, value in message.items():
        end += len(msgpack.packb(name)) + len(msgpack.packb(value))
        places[name] = places_of(value, end)
    ordered = [place for name in ("id", "t", *vectors) for place in places.get(name, [])]
    return Layout(msgpack.packb(message), ordered)


class Shortcut:
    """For the samples that are laid out like `sample`, which is regular and has been answered."""

    def __init__(
        self, sample: Message, predictor: Predictor, sequences: Sequences, sequel: Sequel
    ) -> None:
        self._predictor, self._sequel = predictor, sequel
        self._see = sequences.see if "id" in sample else None
        n, m, labelled = predictor.model.n_inputs, predictor.model.n_outputs, "y" in sample
        reply = {"t": 0.0} | ({"id": sample["id"]} if "id" in sample else {})
        reply |= ({"residual": [0.0] * m} if labelled else {}) | {"y": [0.0] * m}
        given, answer = layout_of(sample, ("x", "y", "query")), layout_of(reply, ("y", "residual"))
        self._exchange = Exchange(given, answer, m, m * labelled)
        self.size, self._outbox = len(given.message), answer.message.data

        numbers, written = given.words.view(np.float64), answer.words.view(np.float64)
        self._x, self._label = numbers[2 : 2 + n], numbers[2 + n :][:m] if labelled else None
        self._t, self._residual = written[1:2].data, written[-m:].data
        self._at_x = self._exchange.at_x

    def answer(self, payload: bytes, arrived: float) -> bool:
        """Answer and learn a payload of `size` bytes. False, with nothing done, if it is unlike."""
        predictor = self._predictor
        if (id := predictor.respond(self._exchange, payload, time())) == UNLIKE:
            return False
        send, ready = predictor.send, monotonic()
        send(TOPIC, MORE)
        send(self._outbox)

        predictor.count_answer(arrived, ready)
        predictor.counts.received += 1
        if self._see:
            self._see(id)
        if self._label is not None:
            predictor.residuals.note(self._residual)
        self._sequel(id if self._see else None, self._t[0], self._x, self._label, self._at_x)
        return True
