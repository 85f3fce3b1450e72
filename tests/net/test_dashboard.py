import io

import pytest
from rich.console import Console

from streamllm.cli._dashboard import Dashboard
from streamllm.net import MessageError
from streamllm.net.messages import encode
from streamllm.net.sockets import Publisher, Subscriber
from tests.net.nodes import PATIENCE


def drawn(folder, statuses):
    dashboard, console = Dashboard("ipc://[bold]"), Console(file=io.StringIO(), width=100)
    with Publisher(f"ipc://{folder}/s") as out, Subscriber(out.addresses, ["status"]) as inbox:
        out.wait_until_heard(["status"], PATIENCE)
        updates = dashboard.follow(inbox, PATIENCE)
        for status in statuses:
            out.send("status", encode(status))
            next(updates)
    console.print(dashboard)
    return console.file.getvalue()


def test_it_draws_rates_and_trouble_and_keeps_text_as_text(folder, client):
    client.predict([0, 0, 0], [1, 1])
    first = client.status() | {"t": 10.0, "predicted": 0, "lost": 0}
    second = first | {"t": 12.0, "predicted": 3000, "lost": 4, "snapshot_error": "[red]\x1b[2J"}
    screen = drawn(folder, [first, second])
    for words in ("1,500/s", "lost", "rmse of y[1]", "latency, p99", "[bold]", r"[red]\x1b[2J"):
        assert words in screen


def test_it_says_when_a_status_is_not_a_nodes(folder):
    with pytest.raises(MessageError, match="--pub"):
        drawn(folder, [{"battery": 0.5}])
