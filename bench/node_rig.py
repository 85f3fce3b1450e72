"""Servers on loopback tcp, and one lean client for all of them."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import msgpack
import numpy as np
import zmq

import streamllm as sl
from streamllm.net import NodeProcess

N_INPUTS, N_OUTPUTS = 21, 7
MORE = int(zmq.SNDMORE)


def arm_stream(n, n_joints=N_OUTPUTS):
    """Joints on incommensurate sine waves, and a smooth function of them, with noise."""
    rng = np.random.default_rng(0)
    w = rng.uniform(0.5, 3, (2, 1, n_joints))
    phase = w * np.arange(n)[:, None] / 100
    q, qd, qdd = np.sin(phase).sum(0), (w * np.cos(phase)).sum(0), -(w**2 * np.sin(phase)).sum(0)
    angles = q.cumsum(1)
    tau = np.cos(angles) * 5 + qdd * (1 + np.cos(q) ** 2) + np.tanh(qd)
    return np.hstack([q, qd, qdd]), tau + rng.normal(0, 0.02, tau.shape)


def trained_model():
    """An AdaptiveLLM that has grown on the stream."""
    model = sl.AdaptiveLLM(N_INPUTS, N_OUTPUTS)
    model.train(*arm_stream(50_000))
    return model


def payloads(n):
    rows = zip(*(part.tolist() for part in arm_stream(n)), strict=True)
    return [msgpack.packb({"x": x, "y": y, "id": id}) for id, (x, y) in enumerate(rows, 2**32)]


def free_endpoints():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]


class Line:
    """A connection to one server, which is paused whenever it is not being measured."""

    def __init__(self, process, sub, pub, first=None):
        self.process, self.pub, self.context = process, pub, zmq.Context()
        self.out, self.inbox = self.context.socket(zmq.PUB), self.context.socket(zmq.SUB)
        self.out.sndhwm = self.inbox.rcvhwm = 10_000
        self.inbox.rcvtimeo = 30_000
        self.out.bind(sub)
        self.inbox.subscribe(b"prediction")
        self.inbox.connect(pub)
        first = msgpack.packb(first) if first else payloads(1)[0]
        for _ in range(300):
            self.out.send_multipart([b"sample", first])
            if self.inbox.poll(100):
                break
        while self.inbox.poll(200):
            self.inbox.recv_multipart()
        process.send_signal(signal.SIGSTOP)

    @contextmanager
    def running(self):
        self.process.send_signal(signal.SIGCONT)
        time.sleep(0.05)
        yield
        self.process.send_signal(signal.SIGSTOP)

    def round_trips(self, messages, period):
        """The seconds that each reply takes, when a sample is sent every `period` seconds."""
        send, recv, clock, times = self.out.send, self.inbox.recv, time.perf_counter, []
        with self.running():
            for payload in messages:
                start = clock()
                send(b"sample", MORE)
                send(payload)
                recv()
                recv()
                times.append(clock() - start)
                if (pause := start + period - clock()) > 0:
                    time.sleep(pause)
        return times

    def flood(self, messages, burst=500):
        """Wall and server CPU seconds per message, with up to three bursts under way."""
        send, recv, waiting = self.out.send, self.inbox.recv, 0
        with self.running():
            start, cpu = time.perf_counter(), self.cpu_seconds()
            for first in range(0, len(messages), burst):
                for payload in messages[first : first + burst]:
                    send(b"sample", MORE)
                    send(payload)
                    waiting += 1
                while waiting > (2 * burst if first + burst < len(messages) else 0):
                    recv()
                    recv()
                    waiting -= 1
            spent = time.perf_counter() - start, self.cpu_seconds() - cpu
        return np.array(spent) / len(messages)

    def cpu_seconds(self):
        """Of the thread that serves."""
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) * 1e-9

    def close(self):
        self.process.send_signal(signal.SIGCONT)
        self.context.destroy(linger=0)


@contextmanager
def our_node(*options, first=None):
    sub, pub = free_endpoints()
    with NodeProcess(*options, sub=sub, pub=pub) as node:
        line = Line(node.process, sub, pub, first)
        try:
            yield line
        finally:
            line.close()


@contextmanager
def peer(kind):
    sub, pub = free_endpoints()
    with subprocess.Popen([sys.executable, "-m", "bench.node_peers", kind, sub, pub]) as process:
        try:
            line = Line(process, sub, pub)
            yield line
            line.close()
        finally:
            process.kill()
