"""Helpers for talking to real nodes."""

import subprocess
import sys
import time

from streamllm.net.messages import decode, encode
from streamllm.net.sockets import Publisher, Subscriber

PATIENCE = 30.0


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def run(*words):
    """A command that ends by itself."""
    command = [sys.executable, "-m", "streamllm", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def refusal(folder, *options):
    """The one-line error of a node that must not start."""
    result = run("node", "--sub", f"ipc://{folder}/in", "--pub", f"ipc://{folder}/out", *options)
    assert result.returncode != 0
    assert "ready" not in result.stdout
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


class Wire:
    """Any frames in, every message out."""

    def __init__(self, node):
        self.out = Publisher(node.sub, lossless=True)
        self.inbox = Subscriber([node.pub], ["prediction", "pong"], watchful=False)
        self.inbox.socket.rcvhwm = 0
        self.pings = 0
        self.before = dict.fromkeys(self.sync()[1], 0)
        self.counts()

    def send(self, topic, **message):
        self.out.send(topic, encode(message))

    def frames(self, *frames):
        self.out.socket.send_multipart(frames)

    def sync(self):
        """The predictions for all that was sent, and the status after them."""
        self.pings += 1
        predictions, deadline = [], time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self.send("ping", id=self.pings)
            while received := self.inbox.receive(0.1):
                message = decode(received[1])
                if received[0] == "prediction":
                    predictions.append(message)
                elif message["id"] == self.pings:
                    return predictions, message
        raise AssertionError("the node does not answer")

    def predictions(self):
        return self.sync()[0]

    def counts(self):
        """The counts that have grown since the last call, and by how much."""
        status, before = self.sync()[1], self.before
        self.before = status
        names = "received predicted trained rejected lost skipped stale held expired unmatched"
        return {n: status[n] - before[n] for n in names.split() if status[n] != before[n]}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.inbox.close()
        self.out.socket.linger = 0
        self.out.close()
