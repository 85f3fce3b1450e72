"""What `streamllm watch` draws from a node's status messages."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from rich.console import Group
from rich.table import Table
from rich.text import Text

from streamllm.net.errors import MessageError, NodeTimeout
from streamllm.net.messages import Message, decode
from streamllm.net.sockets import Subscriber

FLOW = ("received", "predicted", "trained")
TROUBLE = ("rejected", "lost", "skipped", "stale", "held", "expired", "unmatched")
HISTORY = 40  # seconds
SILENT_AFTER = 3.0
MAX_ROWS = 12  # of outputs
BLOCKS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Reading:
    """One status message, checked."""

    t: float
    counts: dict[str, int]
    rmse: list[float]
    latency: dict[str, float]
    units: int
    note: str

    @classmethod
    def of(cls, status: Message) -> Self:
        try:
            latency = status.get("latency_us", {})
            notes = ["frozen"] if status["frozen"] else []
            if "snapshot_error" in status:
                notes.append(f"no snapshots: {status['snapshot_error']!r}")
            return cls(
                float(status["t"]),
                {name: int(status[name]) for name in FLOW + TROUBLE},
                [float(value) for value in status.get("rmse", [])],
                {name: float(latency.get(name, math.nan)) for name in ("median", "p99", "max")},
                int(status.get("units", 0)),
                "; ".join(notes),
            )
        except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
            raise MessageError("that is no node's `status`: give the node's --pub") from None


class Dashboard:
    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._readings: deque[Reading] = deque(maxlen=HISTORY)
        self._heard_at = time.monotonic()

    def follow(self, statuses: Subscriber, timeout: float | None) -> Iterator[None]:
        """Take in one status at each step."""
        while received := statuses.receive(timeout or math.inf):
            reading = Reading.of(decode(received[1]))
            if (
                self._readings
                and reading.counts["received"] < self._readings[-1].counts["received"]
            ):
                self._readings.clear()  # the node has restarted
            self._readings.append(reading)
            self._heard_at = time.monotonic()
            yield
        raise NodeTimeout(f"no status for {timeout:g} s: is a node at {self._endpoint}?")

    def line(self) -> str:
        readings = list(self._readings)
        now = readings[-1]
        parts = [f"{name} {_rates(readings, name)[-1]:.0f}/s" for name in FLOW]
        parts += [f"{name} {now.counts[name]}" for name in TROUBLE if now.counts[name]]
        parts += [f"units {now.units}", f"rmse {' '.join(f'{e:.3g}' for e in now.rmse) or '-'}"]
        parts += [f"latency {now.latency['median']:.0f} us (max {now.latency['max']:.0f})"]
        return ", ".join([*parts, now.note] if now.note else parts)

    def __rich__(self) -> Group | Text:
        readings, silence = list(self._readings), time.monotonic() - self._heard_at
        if not readings:
            return Text(f"waiting for a node whose --pub is {self._endpoint}")
        now = readings[-1]
        table = Table("", "now", "total", f"last {HISTORY} s", box=None)
        table.columns[1].justify = table.columns[2].justify = "right"

        def add(name: str, values: Sequence[float], form: str, total: str = "") -> None:
            style = "yellow" if name in TROUBLE else None
            table.add_row(name, form.format(values[-1]), total, _sparkline(values), style=style)

        for name in FLOW + tuple(name for name in TROUBLE if now.counts[name]):
            add(name, _rates(readings, name), "{:,.0f}/s", f"{now.counts[name]:,}")
        add("units", [reading.units for reading in readings], "{}")
        for name in now.latency:
            add(f"latency, {name}", [reading.latency[name] for reading in readings], "{:,.0f} us")
        for k in range(min(len(now.rmse), MAX_ROWS)):
            add(f"rmse of y[{k}]", [r.rmse[k] for r in readings if k < len(r.rmse)], "{:.3g}")
        warning = f"silent for {silence:.0f} s" if silence > SILENT_AFTER else now.note
        return Group(Text.assemble((self._endpoint, "bold"), "  ", (warning, "red")), table)


def _rates(readings: list[Reading], name: str) -> list[float]:
    pairs = pairwise(readings)
    return [(b.counts[name] - a.counts[name]) / (b.t - a.t) for a, b in pairs if b.t > a.t] or [0.0]


def _sparkline(values: Sequence[float]) -> str:
    heights = [value if 0 < value < math.inf else 0 for value in values]
    top = max(heights) or 1
    return "".join(BLOCKS[round(height / top * (len(BLOCKS) - 1))] for height in heights)
