"""The node's resident memory over millions of messages.

    python -m bench.node_memory [MILLIONS]

The node runs a grown AdaptiveLLM with 21 inputs and 7 outputs, and writes two snapshots a second.
One sample in four has no label and waits in vain for one, and a second subscriber never reads.
The default is 2 million messages, and 10 million take a few minutes. It needs Linux.
"""

import sys
import tempfile
from pathlib import Path

import msgpack
import zmq

import streamllm as sl
from bench.node_rig import our_node, payloads, trained_model
from bench.timing import print_table

BATCH = 100_000


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def main(millions=2):
    messages = payloads(BATCH)
    messages[::4] = [msgpack.packb(msgpack.unpackb(m) | {"y": None}) for m in messages[::4]]
    batches, rows = round(float(millions) * 1e6 / BATCH), []
    with tempfile.TemporaryDirectory() as folder:
        sl.save(trained_model(), Path(folder, "snapshot"))
        with our_node("--snapshot", Path(folder, "snapshot"), "--snapshot-interval", 1) as line:
            sleeper = line.context.socket(zmq.SUB)
            sleeper.subscribe(b"")
            sleeper.connect(line.pub)
            for batch in range(1, batches + 1):
                line.flood(messages)
                if batch <= 2 or batch % max(batches // 5, 1) == 0:
                    rows.append([f"{batch * BATCH:,}", f"{resident_megabytes(line.process):.1f}"])
    print_table(["Messages", "resident, MB"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
