import socket

from streamllm.net import NodeProcess
from tests.net.nodes import PATIENCE


def test_it_reports_ready_alive_and_stopping(folder, model_file, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        monkeypatch.setenv("WATCHDOG_USEC", "1000000")
        monkeypatch.delenv("WATCHDOG_PID", raising=False)
        with NodeProcess("--model", model_file):
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
        while (notice := systemd.recv(99)) == b"WATCHDOG=1":
            pass
        assert notice == b"STOPPING=1"
