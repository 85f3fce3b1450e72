"""The notices of sd_notify(3). Outside systemd they go nowhere."""

import math
import os
import socket
from contextlib import suppress


class Supervisor:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        limit = os.environ.get("WATCHDOG_USEC", "")
        self._period = int(limit) * 1e-6 / 4 if watched and limit.isdecimal() else 0.0
        self._due = 0.0 if self._period else math.inf

    def notify(self, state: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(OSError):
                line.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def tend(self, now: float) -> None:
        """Called by the serving loop itself, so that the watchdog sees that loop hang."""
        if now >= self._due:
            self._due = now + self._period
            self.notify("WATCHDOG=1")
