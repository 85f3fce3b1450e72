"""streamllm watch"""

from contextlib import suppress
from itertools import islice

import click

from streamllm.cli._security import client_security
from streamllm.cli.options import POSITIVE, config_option
from streamllm.net import Security
from streamllm.net.messages import PREDICTIONS_ENDPOINT


@click.command()
@config_option
@click.argument("pub", default=PREDICTIONS_ENDPOINT, metavar="[ENDPOINT]")
@click.option("--count", type=click.IntRange(min=1), help="Stop after this many updates.")
@click.option("--timeout", type=POSITIVE, metavar="SECONDS", help="Fail after this much silence.")
@client_security
def watch(pub: str, count: int | None, timeout: float | None, security: Security) -> None:
    """Show a node's rates, error, latency and units, live.

    ENDPOINT is the node's --pub. Into a pipe or a file, it prints a line each second.

    \b
    Example:
      streamllm watch tcp://127.0.0.1:5556
    """
    from rich.console import Console
    from rich.live import Live

    from streamllm.cli._dashboard import Dashboard
    from streamllm.net.messages import STATUS
    from streamllm.net.sockets import Subscriber

    console = Console(markup=False, highlight=False)
    with Subscriber([pub], [STATUS], security) as statuses, suppress(KeyboardInterrupt):
        dashboard = Dashboard(pub)
        updates = islice(dashboard.follow(statuses, timeout), count)
        if not console.is_terminal:
            for _ in updates:
                click.echo(dashboard.line())
            return
        with Live(dashboard, console=console, refresh_per_second=2):
            for _ in updates:
                pass
