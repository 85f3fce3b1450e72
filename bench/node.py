"""The node beside a bare pyzmq echo and a node around river, with 21 inputs and 7 outputs.

    python -m bench.node [round_trip] [throughput] [snapshots]

Each server is a process on loopback tcp, driven by the same client with samples packed beforehand.
Servers take turns, and are paused in between. The node runs an AdaptiveLLM that has already grown.

Round trip: labelled samples, each sent on the last one's answer, or one each millisecond.
Throughput: as many as the server takes, with up to 1,500 under way; the best of the turns. CPU is
the time of the serving thread. The model's time is `apply` and then `train` from Python.
Snapshots: round trips while a snapshot is written ten times a second. The worst reply of a whole
run is the machine's doing, as the echo's shows. So each turn, of five snapshots, gives its worst.

It needs Linux, and river for that row.
"""

import importlib.util
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import streamllm as sl
from bench.node_rig import N_OUTPUTS, arm_stream, our_node, payloads, peer, trained_model
from bench.timing import best_seconds, print_table, tails

PERIOD = 1e-3


def in_turns(servers, measure, turns):
    with ExitStack() as stack:
        lines = {name: stack.enter_context(server) for name, server in servers.items()}
        results = [[measure(name, line) for name, line in lines.items()] for _ in range(turns)]
    return dict(zip(lines, np.swapaxes(results, 0, 1), strict=True))


def with_river(servers):
    return servers | ({"river": peer("river")} if importlib.util.find_spec("river") else {})


def round_trip(model_file):
    servers = {
        "echo": peer("echo"),
        "node": our_node("--model", model_file),
        "node --std": our_node("--model", model_file, "--std"),
        "echo, spinning": peer("echo-spin"),
        "node --spin": our_node("--model", model_file, "--spin"),
    }
    messages = payloads(200)

    def measure(name, line):
        return [line.round_trips(messages, period) for period in (0, PERIOD)]

    times, rows = in_turns(with_river(servers), measure, 10), []
    for k, pace in enumerate(("back to back", "1 kHz")):
        for name, seconds in times.items():
            echo = times["echo, spinning" if "spin" in name else "echo"]
            extra = np.median(seconds[:, k]) - np.median(echo[:, k])
            rows.append([name, pace, *tails(seconds[:, k]), extra * 1e6])
    print_table(["Round trip, us", "pace", "median", "p99.9", "max", "median over echo's"], rows)


def model_seconds(model, n):
    samples, out = list(zip(*arm_stream(n), strict=True)), np.empty(N_OUTPUTS)

    def work():
        for x, y in samples:
            model.apply(x, out)
            model.train(x, y)

    return best_seconds(work)[0] / n


def throughput(model_file):
    messages = payloads(20_000)
    servers = with_river({"echo": peer("echo"), "node": our_node("--model", model_file)})
    costs = in_turns(
        servers, lambda name, line: line.flood(messages[: 2000 if name == "river" else None]), 7
    )
    best = {name: turns.min(0) * 1e6 for name, turns in costs.items()}
    model = model_seconds(sl.load(model_file), len(messages)) * 1e6
    rows = [[name, 1e6 / wall, wall, cpu] for name, (wall, cpu) in best.items()]
    rows.append(["the model alone", 1e6 / model, model, model])
    rows.append(["node less model and echo", "", *(best["node"] - best["echo"] - model)])
    print_table(["Throughput", "messages/s", "wall, us", "CPU, us"], rows)


def snapshots(model_file):
    saving = "--snapshot", model_file.with_name("snapshot"), "--snapshot-interval", 0.28
    servers = {
        "echo": peer("echo"),
        "no snapshots": our_node("--model", model_file),
        f"{model_file.stat().st_size / 1e6:.1f} MB each": our_node("--model", model_file, *saving),
    }
    messages = payloads(500)
    times = in_turns(servers, lambda _, line: line.round_trips(messages, PERIOD), 60)
    rows = [
        [name, *tails(t), *np.percentile(t.max(1), [50, 90]) * 1e6] for name, t in times.items()
    ]
    worst = ["a turn's worst, median", "90th percentile"]
    print_table(["Replies at 1 kHz, us", "median", "p99.9", "max", *worst], rows)


def main():
    parts = {part.__name__: part for part in (round_trip, throughput, snapshots)}
    with tempfile.TemporaryDirectory() as folder:
        model_file = Path(folder, "model")
        sl.save(trained_model(), model_file)
        for name in sys.argv[1:] or parts:
            parts[name](model_file)


if __name__ == "__main__":
    main()
