"""A node's two ZeroMQ sockets, used from compiled code.

Woken from a wait, the interpreter runs on cold caches, and its few lines around each message cost
several times what the model does. So a steady stream is served without it.
"""

from time import CLOCK_MONOTONIC

import numpy as np

from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.runtime.c_calls import call_zmq, clock

DONTWAIT, SNDMORE = 1, 2  # from zmq.h
EMPTY = -1  # as a size, which is also what a call that fails returns
ATTEMPTS = 100  # a publisher never blocks, but a signal can interrupt it


class Link(State):
    """Receives on one topic and publishes on another. It holds what it has not answered."""

    zmq_recv: int  # the addresses of libzmq's functions
    zmq_send: int
    inlet: int  # and of its sockets
    outlet: int
    topic: np.ndarray  # bytes
    reply_topic: np.ndarray
    inbox: np.ndarray  # large enough for any frame that the inlet accepts
    size: int  # of the frame in it, or EMPTY
    has_topic: int  # whether `topic` came before that frame
    patience: float  # seconds to spin beyond a deadline, or 0 to block for the inlet's timeout

    @inline
    def receive(self, flags: int) -> None:
        self.size = call_zmq(
            self.zmq_recv, self.inlet, self.inbox.ctypes.data, len(self.inbox), flags
        )

    @inline
    def send(self, frame: np.ndarray, flags: int) -> None:
        for _ in range(ATTEMPTS):
            if call_zmq(self.zmq_send, self.outlet, frame.ctypes.data, len(frame), flags) != EMPTY:
                break

    @routine
    def wait(self, until: float) -> None:
        """Receive a frame and, if that is the topic, the one behind it."""
        self.receive(DONTWAIT if self.patience else 0)
        while self.patience and self.size == EMPTY:
            if clock(CLOCK_MONOTONIC) >= until + self.patience:
                break
            self.receive(DONTWAIT)
        self.has_topic = self.size == len(self.topic)
        for i in range(len(self.topic)):
            self.has_topic &= self.inbox[i] == self.topic[i]
        if self.has_topic:
            self.receive(DONTWAIT)

    @routine
    def reply(self, payload: np.ndarray) -> None:
        self.send(self.reply_topic, SNDMORE)
        self.send(payload, 0)
        self.has_topic, self.size = 0, EMPTY

    def hold(self, payload: bytes) -> None:
        """Continue from a payload that Python has received."""
        self.inbox.data[: len(payload)] = payload
        self.has_topic, self.size = 1, len(payload)

    def leftovers(self) -> list[bytes]:
        """The frames that were received and not answered, in order."""
        frames = [self.topic.tobytes()] * self.has_topic
        return frames if self.size == EMPTY else [*frames, self.inbox[: self.size].tobytes()]


def new_link(topic: bytes = b"", reply_topic: bytes = b"", room: int = 0, **addresses: int) -> Link:
    """Without addresses it is only good for compiling."""
    return Link(
        **dict.fromkeys(("zmq_recv", "zmq_send", "inlet", "outlet"), 0) | addresses,
        topic=np.frombuffer(topic, np.uint8),
        reply_topic=np.frombuffer(reply_topic, np.uint8),
        inbox=np.zeros(room, np.uint8),
        size=EMPTY,
        has_topic=0,
        patience=0.0,
    )
