"""The servers that `bench.node` measures beside ours.

python -m bench.node_peers echo|echo-spin|river SUB PUB
"""

import sys
import time

import msgpack
import zmq


def echo(inlet, outlet, flags=0):
    """Returns each payload unread, by the cheapest calls that pyzmq documents."""
    recv, send, more = inlet.recv, outlet.send, int(zmq.SNDMORE)
    while True:
        try:
            recv(flags)
        except zmq.Again:
            continue
        payload = recv()
        send(b"prediction", more)
        send(payload)


def river_node(inlet, outlet):
    """The node's job written plainly around river: a Hoeffding tree for each output."""
    from river.tree import HoeffdingTreeRegressor

    trees = []
    while True:
        sample = msgpack.unpackb(inlet.recv_multipart()[1])
        trees = trees or [HoeffdingTreeRegressor() for _ in sample["y"]]
        x = dict(enumerate(sample["x"]))
        y = [tree.predict_one(x) for tree in trees]
        residual = [label - guess for label, guess in zip(sample["y"], y, strict=True)]
        reply = {"y": y, "residual": residual, "id": sample["id"], "t": time.time()}
        outlet.send_multipart([b"prediction", msgpack.packb(reply)])
        for tree, label in zip(trees, sample["y"], strict=True):
            tree.learn_one(x, label)


def main(kind, sub, pub):
    context = zmq.Context()
    inlet, outlet = context.socket(zmq.SUB), context.socket(zmq.PUB)
    inlet.rcvhwm = outlet.sndhwm = 10_000
    inlet.subscribe(b"sample")
    inlet.connect(sub)
    outlet.bind(pub)
    if kind == "river":
        river_node(inlet, outlet)
    echo(inlet, outlet, int(zmq.NOBLOCK) if kind == "echo-spin" else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
