"""What goes wrong on a network, and a log that a flood of it cannot fill."""

import logging
import math
import time
from collections import Counter

from streamllm.errors import SampleError, SettingError, StreamllmError

log = logging.getLogger("streamllm")


class MessageError(SampleError):
    """A message is too large, is no msgpack map, or lacks a field."""


class EndpointError(SettingError):
    """An endpoint is misspelled, taken, or unsafe to bind."""


class NodeTimeout(StreamllmError, TimeoutError):
    """The other end did not answer before the deadline."""


class ControlError(StreamllmError):
    """The node refused a control request."""


class Complaints:
    """Logs each kind of trouble at most once in `period` seconds, and counts the rest."""

    def __init__(self, period: float = 5.0) -> None:
        self._period = period
        self._logged_at: dict[str, float] = {}
        self._unlogged: Counter[str] = Counter()

    def report(self, kind: str, detail: object) -> None:
        """`kind` is one of a few fixed phrases; what varies goes in `detail`."""
        now = time.monotonic()
        if now - self._logged_at.get(kind, -math.inf) < self._period:
            self._unlogged[kind] += 1
            return
        self._logged_at[kind] = now
        others = self._unlogged.pop(kind, 0)
        more = f" (and {others} more since the last report)" if others else ""
        log.warning("%s: %s%s", kind, detail, more)
