"""A node as a child process, for demos, simulations and tests."""

import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from streamllm.errors import StreamllmError
from streamllm.net.client import Client
from streamllm.net.remote import Control


class NodeProcess:
    """Runs `streamllm node OPTIONS` on private ipc endpoints, unless others are given.

    The constructor returns once the node is ready. `close` ends it and removes `folder`.
    """

    def __init__(
        self, *options: object, sub: str | None = None, pub: str | None = None, timeout: float = 120
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="streamllm-")
        self.folder = Path(self._folder.name)
        self.sub, self.pub = sub or f"ipc://{self.folder}/sub", pub or f"ipc://{self.folder}/pub"
        self.control = Control(f"ipc://{self.folder}/ctl")
        endpoints = "--sub", self.sub, "--pub", self.pub, "--control", self.control.endpoint
        self._command = [sys.executable, "-m", "streamllm", "node", *endpoints, *map(str, options)]
        self._timeout = timeout
        try:
            self.start()
        except BaseException:
            self._folder.cleanup()
            raise

    @property
    def log(self) -> str:
        """All that the node has written to standard error, over every start."""
        return (self.folder / "log").read_text()

    def start(self) -> None:
        """Start the node, again after `stop`."""
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=log)
        try:
            with self.process.stdout as output:  # type: ignore[union-attr]
                if not (select.select([output], [], [], self._timeout)[0] and output.readline()):
                    raise StreamllmError(f"the node did not start: {self.log.strip()}")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def client(self, **options: Any) -> Client:
        return Client(self.sub, self.pub, **options)

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Signal the node, and return its exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(self._timeout)
        finally:
            self.process.kill()

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
