"""The story that `streamllm demo` tells."""

import time
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.text import Text

from streamllm.cli import _arm
from streamllm.cli._arm import Table
from streamllm.model import Model
from streamllm.net import Client, NodeProcess
from streamllm.snapshot import loads

RATE = 200  # samples in a second of the arm's time
PAYLOAD = 1.5  # kg
# The seconds that each row covers: short ones first, when the error changes fastest.
SPANS = (0.1, 0.4, 1.5, 3, 10, 15, 30)
ROW_SECONDS = 0.35  # of the viewer's time
BAR_WIDTH, BAR_RANGE = 22, (0.02, 10.0)  # characters; Nm, on a log scale


class Tour:
    def __init__(self, pause: bool) -> None:
        self._console = Console(markup=False, highlight=False, soft_wrap=True)
        self._say = self._console.print
        self._pause = pause
        self._rng = np.random.default_rng(0)
        self._count = 0
        self._round_trips: list[float] = []

    def run(self, folder: Path) -> None:
        self._say(
            "A simulated arm streams to a node, which learns its joint torques.", style="bold"
        )
        self._say("Starting the node. Its first start compiles, which takes a while.")
        options = "--inputs", 9, "--outputs", 3, "--snapshot", folder / "arm.msgpack"
        with NodeProcess(*options) as node, node.client(timeout=30) as client:
            self._say(f"\n{'time':>8}  {'error of the node, Nm':31}of a copy that stops learning")
            for span in SPANS:
                self._row(client, span, 0.0, None)
            still = loads(node.control.fetch())
            self._say(f"\nThe arm picks up {PAYLOAD} kg.", style="bold")
            for span in SPANS:
                self._row(client, span, PAYLOAD, still)
            self._latency(client)
            self._restart(node, client)
            self._row(client, SPANS[3], PAYLOAD, still)
        self._say("\nFor your own robot: streamllm replay --help, then streamllm node --help")

    def _row(self, client: Client, span: float, payload: float, still: Model | None) -> None:
        shown_at = time.monotonic() + ROW_SECONDS * self._pause
        first, self._count = self._count, self._count + round(span * RATE)
        states = _arm.motion(np.arange(first, self._count) / RATE)
        torques = _arm.torques(states, payload, self._rng)
        predictions = []
        for state, torque in zip(states, torques, strict=True):
            start = time.perf_counter()
            predictions.append(client.predict(state, torque).y)
            self._round_trips.append(time.perf_counter() - start)
        line = Text(f"{self._count / RATE:6.1f} s  ") + self._bar(torques - predictions, "green")
        if still is not None:
            line += self._bar(torques - still.apply(states), "red")
        line.rstrip()
        time.sleep(max(shown_at - time.monotonic(), 0))
        self._say(line)

    def _bar(self, errors: Table, colour: str) -> Text:
        rms = np.sqrt(np.mean(errors**2))
        length = round(np.interp(np.log(rms), np.log(BAR_RANGE), (1, BAR_WIDTH)))
        block = "#" if self._console.options.ascii_only else "█"
        return Text.assemble(f"{rms:6.3f} ", ((block * length).ljust(BAR_WIDTH + 2), colour))

    def _latency(self, client: Client) -> None:
        status = client.status()
        median, tail, worst = np.percentile(self._round_trips, [50, 99.9, 100]) * 1e6
        self._say(
            f"\n{status['predicted']:,} samples answered, {status['lost']} lost.", style="bold"
        )
        self._say(
            f"Round trip: median {median:,.0f} us, p99.9 {tail:,.0f} us, max {worst:,.0f} us."
        )
        self._say(f"Of that, in the node: median {status['latency_us']['median']:.0f} us.")

    def _restart(self, node: NodeProcess, client: Client) -> None:
        probes = _arm.motion(np.arange(100.0))
        before = client.replay(probes)
        self._say("\nStopping the node, and starting it again from its snapshot.", style="bold")
        node.stop()
        node.start()
        client.status()
        same = (client.replay(probes) == before).all(1).sum()
        self._say(f"{same} of {len(probes)} predictions are the same to the bit, and it learns on:")
