"""The key options of the commands that talk to a node."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from streamllm.cli.options import FILE

insecure_option = click.option(
    "--insecure", is_flag=True, help="Allow binding tcp beyond loopback without keys."
)


def client_security(command: Callable[..., None]) -> Callable[..., None]:
    """Add --client-key, --node-key and --insecure, and pass them on as `security`."""

    @click.option("--client-key", type=FILE, help="This client's NAME.key_secret.")
    @click.option("--node-key", type=FILE, help="The node's NAME.key.")
    @insecure_option
    @wraps(command)
    def secured(
        *args: Any, client_key: Path | None, node_key: Path | None, insecure: bool, **options: Any
    ) -> None:
        from dataclasses import replace

        from streamllm.net.security import Security

        if (client_key is None) != (node_key is None):
            raise click.UsageError("--client-key and --node-key go together: give both, or neither")
        keys = Security.for_client(client_key, node_key) if client_key and node_key else Security()
        command(*args, security=replace(keys, insecure=insecure), **options)

    return secured
