"""Answering a steady stream of labelled samples without decoding each one.

Such samples differ only in the bytes of their numbers, and so do their answers. Once one has been
decoded, the next are read by picking out those bytes and comparing all the others.
"""

from collections.abc import Callable, Sequence
from functools import cache
from time import time
from typing import Any

import msgpack
import numpy as np
from numba import types

from streamllm.compiled import wire
from streamllm.compiled.runtime.objects import OBJECT
from streamllm.net.messages import Message
from streamllm.net.predictor import Predictor
from streamllm.net.stats import Sequences
from streamllm.net.switch import Switch

SMALLEST_ID = 128  # a smaller one shares its byte with msgpack's type marker


def is_regular(sample: Message) -> bool:
    """Whether it has a label, and nothing but float64 numbers and an unsigned id."""

    def fits(name: Any, value: Any) -> bool:
        if name in ("x", "y", "query"):
            return type(value) is list and all(type(item) is float for item in value)
        if name == "id":
            return type(value) is int and value >= SMALLEST_ID
        return name == "t" and type(value) is float

    return "y" in sample and all(fits(*field) for field in sample.items())


def layout_of(message: Message, order: Sequence[str]) -> wire.Layout:
    """Its words are the fields' numbers in this order. An absent field is a word that stays 0."""
    packed = np.frombuffer(msgpack.packb(message), np.uint8)
    mask = np.full_like(packed, 255)
    places, end = {}, len(msgpack.packb({}))
    for name, value in message.items():
        numbers = value if type(value) is list else [value]
        end += len(msgpack.packb(name)) + len(msgpack.packb(value))
        stride = len(msgpack.packb(numbers[0]))  # a type marker, and then the number
        mask[end - stride * len(numbers) : end].reshape(-1, stride)[:, 1:] = 0
        places[name] = [(end - stride * k, stride - 1) for k in reversed(range(len(numbers)))]
    ends, sizes = np.array([place for name in order for place in places.get(name, [(0, 0)])]).T
    words = np.zeros(len(ends), np.int64)
    return wire.Layout(
        message=packed, example=packed, mask=mask, ends=ends, sizes=sizes, words=words
    )


@cache
def compile_shortcuts() -> tuple[Callable[..., int], Callable[..., None]]:
    """The entry points that read a sample and write its answer."""
    layout = layout_of({"t": 0.0}, ["t"])._numba_type_
    writing = layout, layout, OBJECT, OBJECT, types.float64
    return wire.read_sample.compile((layout,)), wire.write_answer.compile(writing)


class Shortcut:
    """For the samples that are laid out like `sample`, which is regular and has been answered."""

    def __init__(
        self, sample: Message, predictor: Predictor, sequences: Sequences, switch: Switch
    ) -> None:
        self._predictor, self._switch = predictor, switch
        self._see = sequences.see if "id" in sample else None
        self._read, self._write = compile_shortcuts()
        n, m = len(sample["x"]), len(sample["y"])
        identity = {"id": sample["id"]} if "id" in sample else {}
        answer = {"t": 0.0, **identity, "residual": [0.0] * m, "y": [0.0] * m}
        self._sample = layout_of(sample, ("id", "t", "y", "x", "query"))
        self._answer = layout_of(answer, ("id", "t", "residual", "y"))
        self._inbox, self._outbox = self._sample.message.data, self._answer.message.data
        self.size = len(self._inbox)

        given, y = self._sample.words.view(np.float64), self._answer.words.view(np.float64)[-m:]
        _, self._label, self._x, query = np.split(given, [2, 2 + m, 2 + m + n])
        self._query = (query, y) if "query" in sample else None
        self._at_x = np.empty(m) if self._query else y

    def answer(self, payload: bytes, arrived: float) -> bool:
        """Answer and learn a payload of `size` bytes. False, with nothing done, if it is unlike."""
        self._inbox[:] = payload
        if (id := self._read(self._sample)) == wire.UNLIKE:
            return False
        predictor = self._predictor
        at_x = predictor.model.apply(self._x, self._at_x)
        if self._query:
            predictor.model.apply(*self._query)
        residual = predictor.residuals.next_row()
        self._write(self._sample, self._answer, at_x, residual, time())
        predictor.deliver(self._outbox, arrived)
        predictor.counts.received += 1
        if self._see:
            self._see(id)
        predictor.learn(self._x, self._label, residual, arrived, self._switch.on)
        return True
