"""The operator's end of a node's control socket."""

from typing import Any

import zmq

from streamllm.net import messages
from streamllm.net.errors import ControlError, NodeTimeout
from streamllm.net.messages import MAX_CONTROL, Message
from streamllm.net.security import Security
from streamllm.net.sockets import Socket

DAY = 86400.0  # the longest wait, in seconds


class Control:
    """Requests to a node that runs with `--control ENDPOINT`.

    Each returns once it has taken effect, or raises ControlError or, after `timeout` seconds,
    NodeTimeout. Each has a connection of its own, so none is left waiting for a later node.
    """

    def __init__(
        self, endpoint: str, *, timeout: float = 30.0, security: Security | None = None
    ) -> None:
        self.endpoint, self.timeout, self._security = endpoint, timeout, security

    def status(self) -> Message:
        """What the `status` topic carries, and a summary of the model with its rates."""
        return self._request("status")

    def snapshot(self) -> None:
        """Have the node write its snapshot file now."""
        self._request("snapshot")

    def fetch(self) -> bytes:
        """The model as it is now, for `streamllm.loads` or a file."""
        return self._request("fetch")["snapshot"]

    def freeze(self) -> None:
        """Stop learning. Predictions go on."""
        self._request("freeze")

    def resume(self) -> None:
        self._request("resume")

    def set_rate(self, name: str, value: float) -> None:
        """Change one of the model's `rates`."""
        self._request("set", name=name, value=value)

    def swap(self, snapshot: bytes) -> None:
        """Replace the model by one of the same type, inputs and outputs, from `streamllm.dumps`."""
        self._request("swap", snapshot=snapshot)

    def _request(self, command: str, **arguments: Any) -> Message:
        payload = messages.encode(arguments)
        if len(payload) > MAX_CONTROL:
            raise ControlError(f"the request has {len(payload):,} bytes, over {MAX_CONTROL:,}")
        with Socket(zmq.REQ, None, self._security) as line:
            line.socket.maxmsgsize = MAX_CONTROL
            line.socket.sndtimeo = line.socket.rcvtimeo = int(min(self.timeout, DAY) * 1e3)
            line.attach([self.endpoint], bind=False)
            try:
                line.socket.send_multipart([command.encode(), payload])
                reply = messages.decode(line.socket.recv_multipart()[-1], MAX_CONTROL)
            except zmq.Again:
                raise NodeTimeout(
                    f"no node answered within {self.timeout:g} s: is one running, with "
                    f"--control {self.endpoint} and matching keys?"
                ) from None
        if "error" in reply:
            raise ControlError(f"the node refused to {command}: {reply['error']}")
        return reply
