"""Publishing and subscribing, with bounded queues and a deadline on every wait."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import Self

import zmq
from zmq.backend import Socket as BareSocket

from streamllm.net import endpoints
from streamllm.net.errors import NodeTimeout
from streamllm.net.messages import MAX_FRAME, SAMPLE
from streamllm.net.revival import Revival
from streamllm.net.security import Security

SEND_QUEUE, RECEIVE_QUEUE = 10_000, 2_000  # messages for each peer
RECONNECT_MS, LINGER_MS = 20, 200
SETTLE = 0.1  # seconds without a new subscription, after which all have arrived
PATIENCE = 30.0  # seconds for which a lossless publisher waits for a stalled subscriber

# As plain integers, which pyzmq takes faster than its enums.
MORE, NOBLOCK = int(zmq.SNDMORE), int(zmq.NOBLOCK)
MAP_OPENINGS = [bytes([byte]) for byte in (*range(0x80, 0x90), 0xDE, 0xDF)]
_ONE_FRAME = re.compile(rb"([!-~]*?)[ \0:]?(?=[\x80-\x8f\xde\xdf])")
_ONE_FRAME_OF_ANYTHING = re.compile(rb"([\w/.-]*)[ \0:]?")

Received = tuple[str, bytes]


class Socket:
    """A ZeroMQ socket, in a context of its own unless it is given one."""

    def __init__(self, kind: int, context: zmq.Context | None, security: Security | None) -> None:
        self._owns_context = context is None
        self._security = security or Security()
        self.socket = socket = (context or zmq.Context()).socket(kind)
        socket.linger, socket.reconnect_ivl, socket.maxmsgsize = 0, RECONNECT_MS, MAX_FRAME
        socket.sndhwm, socket.rcvhwm = SEND_QUEUE, RECEIVE_QUEUE
        # A peer that lost power says no goodbye. Notice within 5 s, so as to connect again.
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 2
        socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = 1, 3
        self.addresses: list[str] = []

    def attach(self, texts: Iterable[str], bind: bool) -> None:
        try:
            # Connecting twice to one publisher would deliver each message twice.
            for endpoint in dict.fromkeys(endpoints.parse(text, bind) for text in texts):
                self.addresses.append(endpoints.attach(self.socket, endpoint, self._security))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.socket.close()
        if self._owns_context:
            self.socket.context.term()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Publisher(Socket):
    """Sends on topics. A slow subscriber misses messages or, if `lossless`, slows the sender."""

    def __init__(
        self,
        endpoint: str,
        bind: bool = True,
        lossless: bool = False,
        security: Security | None = None,
        context: zmq.Context | None = None,
    ) -> None:
        super().__init__(zmq.XPUB, context, security)
        self.socket.xpub_nodrop = lossless
        self.socket.linger = self.socket.sndtimeo = int(PATIENCE * 1e3) if lossless else LINGER_MS
        self.send_frame = BareSocket.send.__get__(self.socket)  # skips pyzmq's Python wrapper
        self.attach([endpoint], bind)

    def send(self, topic: str, payload: bytes) -> None:
        try:
            self.send_frame(topic.encode(), MORE)
            self.send_frame(payload)
        except zmq.Again:
            self.socket.linger = 0
            raise NodeTimeout(f"a subscriber has read nothing for {PATIENCE:g} s") from None

    def wait_until_heard(self, topics: Iterable[str], timeout: float) -> None:
        """Return once someone subscribes to any of `topics`. What is sent before that is lost."""
        names, heard = [topic.encode() for topic in topics], False
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            if not self.socket.poll(int(1e3 * (min(left, SETTLE) if heard else left)) + 1):
                break
            notice = self.socket.recv()
            heard |= notice[:1] == b"\1" and any(name.startswith(notice[1:]) for name in names)
        if not heard:
            raise NodeTimeout(
                f"nobody subscribed to {b', '.join(names).decode()} at {self.addresses[0]} within "
                f"{timeout:g} s: is the node running, with this as its --sub and with these topics?"
            )

    def forget_subscriptions(self) -> None:
        """Drop the notices of subscribers coming and going, which would otherwise pile up."""
        while self.socket.poll(0):
            self.socket.recv()


class Subscriber(Socket):
    """Receives exactly `topics`, or all. A bare map, sent with no topic, counts as a `sample`.

    With `watchful`, `tend` or `receive` must be called now and then.
    """

    def __init__(
        self,
        endpoints: Sequence[str],
        topics: Iterable[str] | None = None,
        security: Security | None = None,
        context: zmq.Context | None = None,
        watchful: bool = True,
    ) -> None:
        super().__init__(zmq.SUB, context, security)
        self._topics = {topic.encode(): topic for topic in topics or ()}
        self._names = tuple(self._topics)
        self._takes_all = topics is None
        prefixes = [*self._names, *MAP_OPENINGS * (SAMPLE in self._topics.values())]
        for prefix in [b""] if self._takes_all else prefixes:
            self.socket.subscribe(prefix)
        self._recv = self.socket.recv
        self._ahead: list[bytes] = []  # frames that were read before their turn
        self._poller = zmq.Poller()
        self._poller.register(self.socket, zmq.POLLIN)
        self._revival = Revival(self.socket, endpoints, self._security) if watchful else None
        self.attach(endpoints, bind=False)

    def take(self, flags: int = NOBLOCK, persist: bool = True) -> Received | None:
        """The next message, if one is waiting or, with flags 0, comes within the socket's timeout.

        Asking ZeroMQ whether more frames follow costs as much as decoding a sample. So a frame that
        spells a topic is taken to have its payload behind it, and only other frames are examined.
        A topic that came alone has an empty payload. `persist` looks past unwanted frames.
        """
        topic = None
        try:
            frame = self._ahead.pop(0) if self._ahead else self._recv(flags)
            if (topic := self._topics.get(frame)) is None:
                return self._examine(frame) or (self._next_wanted() if persist else None)
            payload = self._ahead.pop() if self._ahead else self._recv(NOBLOCK)
        except zmq.Again:
            payload = b""
        if payload.startswith(self._names):
            self._ahead, payload = [payload], b""
        return None if topic is None else (topic, payload)

    def put_back(self, frames: list[bytes]) -> None:
        """Have `take` begin with one or two frames that were read from the socket elsewhere."""
        self._ahead = frames

    def has_more(self) -> bool:
        return bool(self._ahead or self.socket.poll(0))

    def receive(self, timeout: float) -> Received | None:
        """The next message, or None after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            self.tend()
            # ZeroMQ waits in whole milliseconds: the last fraction of one is spent spinning.
            left = min(max(deadline - time.monotonic(), 0.0), SETTLE)
            if self._poller.poll(int(left * 1e3)) and (message := self.take()):
                return message
            if not left:
                return None

    def tend(self) -> None:
        if self._revival:
            self._revival.tend()

    def close(self) -> None:
        if self._revival:
            self._revival.close()
        super().close()

    def _next_wanted(self) -> Received | None:
        """None must mean that nothing waits, or `--latest` would answer an old sample."""
        for _ in range(RECEIVE_QUEUE):
            if not self.has_more():
                break
            if message := self.take(persist=False):
                return message
        return None

    def _examine(self, frame: bytes) -> Received | None:
        """A message in one frame, a topic that is not listed, or a third frame."""
        if self.socket.rcvmore:
            name, payload = frame, self.socket.recv_multipart()[0]
        elif found := _ONE_FRAME.match(frame):
            name, payload = found[1] or SAMPLE.encode(), frame[found.end() :]
        elif (found := _ONE_FRAME_OF_ANYTHING.match(frame)) and found[1] in self._topics:
            name, payload = found[1], frame[found.end() :]  # no map: for the caller to refuse
        else:
            return None
        wanted = self._takes_all or name in self._topics
        return (name.decode(errors="replace"), payload) if wanted else None
