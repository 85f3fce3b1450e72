"""Answering a steady stream of samples without decoding each one.

Such samples differ only in the bytes of their numbers, and so do their answers. Once one has been
decoded, the next are read by picking out those bytes and comparing all the others.
"""

import ctypes
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack
import zmq.backend

from streamllm.compiled.link import Link, new_link
from streamllm.compiled.protocol import Floats
from streamllm.compiled.relay import ID, VECTORS, Exchange, T
from streamllm.compiled.wire import ABSENT, Layout, Place
from streamllm.net.messages import MAX_FRAME, PREDICTION, SAMPLE, Message
from streamllm.net.sockets import Publisher, Subscriber

SMALLEST_ID = 128  # a smaller one shares its byte with msgpack's type marker


def link_between(inlet: Subscriber, outlet: Publisher) -> Link:
    """Through the very libzmq that made the sockets: the one that pyzmq's module has loaded."""
    libzmq = ctypes.CDLL(inspect.getfile(zmq.backend.Socket))
    addresses = {"inlet": inlet.socket.underlying, "outlet": outlet.socket.underlying}
    for name in ("zmq_recv", "zmq_send"):
        addresses[name] = ctypes.c_size_t.from_buffer(libzmq[name]).value
    return new_link(SAMPLE.encode(), PREDICTION.encode(), MAX_FRAME, **addresses)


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


class Entry(NamedTuple):
    """Views of one row of the journal."""

    t: memoryview
    x: Floats
    label: Floats | None
    at_x: Floats
    residual: memoryview


class Shortcut:
    """For the samples that are laid out like `sample`, which is regular and has been answered."""

    def __init__(
        self, sample: Message, n_inputs: int, n_outputs: int, std: bool, disturbance: bool
    ) -> None:
        n, m = n_inputs, n_outputs
        self.has_id, self.has_label = "id" in sample, "y" in sample
        self.has_disturbance = disturbance
        reply = {"t": 0.0} | ({"id": sample["id"]} if self.has_id else {})
        reply |= ({"residual": [0.0] * m} if self.has_label else {}) | {"y": [0.0] * m}
        reply |= {"disturbance": [0.0] * m} if disturbance else {}
        reply |= {"std": [0.0] * m, "novelty": 0.0} if std else {}
        given = layout_of(sample, ("x", "y", "query"))
        answer = layout_of(reply, ("y", "disturbance", "std", "novelty", "residual"))
        self.exchange = exchange = Exchange(given, answer, m, m * self.has_label, m * disturbance)
        self.size = len(given.message)

        vectors, written = exchange.given[:, VECTORS:], exchange.written
        self.entries = [
            Entry(
                out[T:].data, row[:n], row[n : n + m] if self.has_label else None, f, out[-m:].data
            )
            for row, out, f in zip(vectors, written, exchange.at_x, strict=True)
        ]

    def ids(self, count: int) -> list[Any]:
        """Of the first entries."""
        ids = self.exchange.given[:count, ID].view("i8")
        return ids.tolist() if self.has_id else [None] * count
