"""streamllm ctl"""

import json
from pathlib import Path

import click

from streamllm.cli._security import client_security
from streamllm.cli.options import POSITIVE, config_option
from streamllm.net import Control, Security

ARGUMENTS = {
    "status": [],
    "snapshot": [],
    "fetch": ["FILE"],
    "freeze": [],
    "resume": [],
    "set": ["RATE", "VALUE"],
    "swap": ["FILE"],
}


@click.command()
@config_option
@click.option("--control", required=True, metavar="ENDPOINT", help="The node's --control.")
@click.option("--timeout", type=POSITIVE, default=10.0, show_default=True, metavar="SECONDS")
@click.argument("request", type=click.Choice(list(ARGUMENTS)), metavar="REQUEST")
@click.argument("words", nargs=-1, metavar="[ARGUMENTS]")
@client_security
def ctl(
    control: str, timeout: float, request: str, words: tuple[str, ...], security: Security
) -> None:
    """Inspect or steer a running node.

    \b
    status           print its counts, error, latency and model as JSON
    snapshot         have it write its --snapshot now
    fetch FILE       save its model here
    freeze, resume   stop and restart learning
    set RATE VALUE   change one of the model's rates
    swap FILE        replace its model by one of the same type and widths

    \b
    Example:
      streamllm node --control ipc://arm.ctl &
      streamllm ctl --control ipc://arm.ctl fetch today.msgpack
    """
    if len(words) != len(ARGUMENTS[request]):
        raise click.UsageError(f"{request} takes {' '.join(ARGUMENTS[request]) or 'no arguments'}")
    node = Control(control, timeout=timeout, security=security)
    if request == "status":
        click.echo(json.dumps(node.status(), indent=2))
    elif request == "fetch":
        from streamllm.files import write_atomically

        write_atomically(words[0], node.fetch())
    elif request == "set":
        node.set_rate(words[0], click.FLOAT(words[1]))
    elif request == "swap":
        node.swap(Path(words[0]).read_bytes())
    else:
        getattr(node, request)()
