"""The controller's end of a node."""

import secrets
import time
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
import zmq
from numpy.typing import ArrayLike, NDArray

from streamllm.errors import SampleError
from streamllm.net import messages
from streamllm.net.errors import NodeTimeout
from streamllm.net.messages import LABEL, PING, PONG, PREDICTION, SAMPLE, SEQUENCE_BITS, Message
from streamllm.net.security import Security
from streamllm.net.sockets import Publisher, Subscriber

PING_EVERY = 0.05  # seconds
GRACE = 0.001  # seconds past a deadline for skipping answers that are already here
WINDOW = 256  # samples that `replay` has under way, well within every queue

Vector = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Prediction:
    """The node's answer to one sample. `fields` is the whole message."""

    id: int
    y: Vector
    fields: Message

    @property
    def residual(self) -> Vector | None:
        """The label minus the prediction at x, if the sample had a label."""
        return self._vector("residual")

    @property
    def disturbance(self) -> Vector | None:
        """With the node's `--dt`: what the map left unexplained in the labels before this one."""
        return self._vector("disturbance")

    @property
    def std(self) -> Vector | None:
        """With the node's `--std`: the expected size of each output's error."""
        return self._vector("std")

    @property
    def novelty(self) -> float | None:
        """With the node's `--std`: above 1 on unknown ground."""
        return self.fields.get("novelty")

    def _vector(self, name: str) -> Vector | None:
        return np.array(self.fields[name]) if name in self.fields else None


class Client:
    """Sends samples to a node and receives the answer to each, never that to another.

    samples: the node's --sub, which the client binds. predictions: its --pub, which the client
    connects to. A leading @ or > forces bind or connect.
    timeout: the default deadline for an answer, in seconds. A missed one raises NodeTimeout.
    wait: how long the constructor waits until the node hears it; None not to wait.

    One thread uses a client.
    """

    def __init__(
        self,
        samples: str = messages.SAMPLES_ENDPOINT,
        predictions: str = messages.PREDICTIONS_ENDPOINT,
        *,
        timeout: float = 1.0,
        wait: float | None = 30.0,
        security: Security | None = None,
    ) -> None:
        self.timeout = timeout
        # A sequence of its own keeps a client from the answers to others, and to its last run.
        first = (1 + secrets.randbelow(2**20)) << SEQUENCE_BITS
        self._pings = count(first)
        self._newest = first - 1
        self._ahead: Message | None = None  # an answer that came while an older one was awaited
        self._pack = messages.packer().pack
        self._context = context = zmq.Context()
        try:
            self._out = Publisher(samples, security=security, context=context)
            self._in = Subscriber([predictions], [PREDICTION, PONG], security, context, False)
            if wait is not None:
                self.status(wait)
        except BaseException:
            context.destroy(linger=0)
            raise

    def predict(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        query: ArrayLike | None = None,
        t: float | None = None,
        timeout: float | None = None,
    ) -> Prediction:
        """The prediction at `query`, or else at `x`. The node then learns `y` at `x`, if given."""
        return self.receive(self.send(x, y, query=query, t=t), timeout)

    def send(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        query: ArrayLike | None = None,
        t: float | None = None,
    ) -> int:
        """The first half of `predict`, which never waits. Returns the sample's id."""
        fields = {"x": x, "y": y, "query": query, "t": t, "id": self._newest + 1}
        payload = self._pack({name: v for name, v in fields.items() if v is not None})
        self._out.send(SAMPLE, payload)
        self._newest += 1
        return self._newest

    def receive(self, id: int, timeout: float | None = None) -> Prediction:
        """The answer to one sample. Those to earlier samples are discarded."""
        timeout = self.timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        answer, self._ahead = self._ahead, None
        if answer is None or answer["id"] < id:
            answer = self._await(PREDICTION, range(id, self._newest + 1), deadline)
        if answer is None:
            raise NodeTimeout(f"no answer within {timeout:g} s: the node is behind, or has stopped")
        if answer["id"] != id:
            self._ahead = answer
            raise NodeTimeout("a later sample was answered: this one was lost, or skipped")
        if "error" in answer:
            raise SampleError(f"the node refused the sample: {answer['error']}")
        return Prediction(id, np.array(answer["y"], np.float64), answer)

    def label(self, id: int, y: ArrayLike) -> None:
        """Have the node learn `y` at the x of an earlier sample that had no label."""
        self._out.send(LABEL, self._pack({"id": id, "y": y}))

    def replay(self, X: ArrayLike, Y: ArrayLike | None = None) -> Vector:
        """Each row's prediction, made before the row is learned, as fast as the node can go."""
        inputs = np.asarray(X)
        labels: Any = [None] * len(inputs) if Y is None else np.asarray(Y)
        if len(labels) != len(inputs):
            raise SampleError(f"X has {len(inputs)} rows, but Y has {len(labels)}")
        ids, answers = [], []
        for row in range(len(inputs) + WINDOW):
            if row < len(inputs):
                ids.append(self.send(inputs[row], labels[row]))
            if row >= WINDOW:
                answers.append(self.receive(ids[row - WINDOW]).y)
        return np.array(answers)

    def status(self, timeout: float | None = None) -> Message:
        """The node's status after all that was sent so far. Unread answers are discarded.

        It asks until it is heard, so it is also the way to wait for a node that is restarting.
        """
        timeout = self.timeout if timeout is None else timeout
        deadline, id = time.monotonic() + timeout, next(self._pings)
        while True:
            self._out.forget_subscriptions()
            self._out.send(PING, self._pack({"id": id}))
            until = min(deadline, time.monotonic() + PING_EVERY)
            if (pong := self._await(PONG, range(id, id + 1), until)) is not None:
                del pong["id"]
                return pong
            if time.monotonic() >= deadline:
                raise NodeTimeout(
                    f"no node answered within {timeout:g} s: is one running, with --sub "
                    f"{self._out.addresses[0]} --pub {self._in.addresses[0]} and matching keys?"
                )

    def close(self) -> None:
        self._in.close()
        self._out.close()
        self._context.term()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _await(self, topic: str, ids: range, deadline: float) -> Message | None:
        while received := self._in.receive(deadline - time.monotonic()):
            message = messages.decode(received[1])
            if received[0] == topic and type(id := message.get("id")) is int and id in ids:
                return message
            if time.monotonic() > deadline + GRACE:
                break
        return None
