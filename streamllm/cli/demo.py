"""streamllm demo"""

import signal
import tempfile
from pathlib import Path

import click


@click.command()
@click.option("--fast", is_flag=True, help="Do not pause between rows.")
def demo(fast: bool) -> None:
    """Watch a node learn a simulated arm, and a payload that it picks up.

    It starts a real node, and needs no files and no port.

    \b
    Example:
      streamllm demo
    """
    from streamllm.cli._tour import Tour

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    with tempfile.TemporaryDirectory(prefix="streamllm-") as folder:
        Tour(pause=not fast).run(Path(folder))
