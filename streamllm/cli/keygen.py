"""streamllm keygen"""

from pathlib import Path

import click

from streamllm.net.security import write_keys


@click.command()
@click.argument("name", type=click.Path(path_type=Path))
def keygen(name: Path) -> None:
    """Make a key pair for a node or a client.

    It writes NAME.key, which may be shared, and NAME.key_secret, which only you can read.

    \b
    Example:
      streamllm keygen robot; streamllm keygen laptop
      streamllm node --pub 'tcp://*:5556' --key robot.key_secret --allow laptop.key
      streamllm watch tcp://robot:5556 --client-key laptop.key_secret --node-key robot.key
    """
    for file in write_keys(name):
        click.echo(file)
