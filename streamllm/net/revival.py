"""Remakes the connections that ZeroMQ gives up on.

After a frame over the size limit or a failed handshake, a connecting socket never tries again.
The only sign is a disconnection that no retry follows.
"""

import time
from collections.abc import Iterable

import zmq
from zmq.utils.monitor import recv_monitor_message

from streamllm.net import endpoints
from streamllm.net.errors import Complaints
from streamllm.net.messages import MAX_FRAME
from streamllm.net.security import Security

RETRY_WITHIN = 0.05  # seconds after which a retry is not coming
DRAIN_WITHIN = 1.0  # seconds allowed for reading what came before, which reconnecting discards


class Revival:
    """Watches one socket. Make it before the socket connects."""

    def __init__(self, socket: zmq.Socket, texts: Iterable[str], security: Security) -> None:
        self._socket, self._security, self._texts = socket, security, list(texts)
        self._events = socket.context.socket(zmq.PAIR)
        self._events.rcvhwm = 0  # a full queue of events would block ZeroMQ's own thread
        address = f"inproc://events-{id(self)}"
        socket.monitor(address, zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
        self._events.connect(address)
        self._dropped_at: dict[str, float] = {}
        self._next_look = 0.0
        self._complaints = Complaints()

    def tend(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + RETRY_WITHIN
        while self._events.get(zmq.EVENTS) == zmq.POLLIN | zmq.POLLOUT:
            event = recv_monitor_message(self._events)
            address = event["endpoint"].decode(errors="replace")
            if event["event"] == zmq.EVENT_DISCONNECTED:
                self._dropped_at[address] = now
            elif self._dropped_at.pop(address, None):
                self._complaints.report("a publisher left", address)
        for address, since in list(self._dropped_at.items()):
            if now - since > (DRAIN_WITHIN if self._socket.poll(0) else RETRY_WITHIN):
                del self._dropped_at[address]
                self._revive(address)

    def close(self) -> None:
        self._socket.disable_monitor()
        self._events.close(linger=0)

    def _revive(self, address: str) -> None:
        causes = f"sent a frame over {MAX_FRAME:,} bytes, is no publisher, or has other keys"
        for endpoint in {endpoints.parse(text, bind=False) for text in self._texts}:
            if endpoint.address == address and not endpoint.binds:
                self._complaints.report("connecting again", f"{address} {causes}")
                self._socket.disconnect(address)
                endpoints.attach(self._socket, endpoint, self._security)
                return
        self._complaints.report("a publisher left", f"it stopped, {causes} (at {address})")
