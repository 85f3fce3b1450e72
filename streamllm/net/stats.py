"""What the node counts and measures, in fixed memory."""

from array import array
from dataclasses import dataclass
from math import hypot
from typing import Any

import numpy as np

from streamllm import checks
from streamllm.compiled.protocol import Floats
from streamllm.compiled.status import LARGEST
from streamllm.errors import SampleError
from streamllm.net.messages import SEQUENCE_BITS

WINDOW = 1000  # "recent" means this many
MAX_SENDERS = 256


@dataclass(slots=True)
class Counts:
    """Totals since the start. docs/protocol.md says what each one counts."""

    received: int = 0
    predicted: int = 0
    trained: int = 0
    rejected: int = 0
    lost: int = 0
    skipped: int = 0
    stale: int = 0
    held: int = 0
    expired: int = 0
    unmatched: int = 0


class Residuals:
    """The newest differences between labels and the predictions made before them."""

    def __init__(self, n_outputs: int) -> None:
        self._table = np.zeros((WINDOW, n_outputs))
        self._rows = [row.data for row in self._table]  # which copy faster than arrays
        self._count = 0

    def add(self, label: Floats, prediction: Floats) -> Floats:
        """Returns the residual. Raises SampleError if the label is not finite."""
        if not hypot(*label.tolist()) <= LARGEST:
            checks.require_finite("y", label, SampleError)
        residual = label - prediction
        self.note(residual.data)
        return residual

    def note(self, residual: memoryview) -> None:
        self._rows[self._count % WINDOW][:] = residual
        self._count += 1

    def summary(self) -> dict[str, Any]:
        if not self._count:
            return {}
        rows = self._table[: self._count]
        return {"rmse": np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows)).tolist()}


def new_latencies() -> "array[float]":
    """A ring that prediction number n writes its seconds into, at n % WINDOW."""
    return array("d", bytes(8 * WINDOW))


def latency_summary(latencies: "array[float]", count: int) -> dict[str, Any]:
    if not count:
        return {}
    ordered = np.sort(np.frombuffer(latencies)[:count])
    places = {"median": len(ordered) // 2, "p99": len(ordered) * 99 // 100, "max": -1}
    return {"latency_us": {name: round(ordered.item(i) * 1e6, 1) for name, i in places.items()}}


class Sequences:
    """Counts the gaps in each sender's integer ids. One that steps back is a restart, no loss."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._last: int | None = None
        self._others: dict[int, int] = {}  # the last id of each other sender

    def see(self, id: int) -> None:
        last, self._last = self._last, id
        if last is None or id == last + 1:
            return
        self._others[last >> SEQUENCE_BITS] = last
        self._counts.lost += max(id - self._others.pop(id >> SEQUENCE_BITS, id) - 1, 0)
        if len(self._others) > MAX_SENDERS:
            del self._others[next(iter(self._others))]
