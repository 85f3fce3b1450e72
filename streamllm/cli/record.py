"""`streamllm record`"""

import math
import os
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any

import click

from streamllm.cli._security import client_security
from streamllm.cli._text import say
from streamllm.cli.options import FILE, POSITIVE, config_option
from streamllm.errors import StreamllmError

FLUSH_INTERVAL = 0.1  # seconds of messages that kill -9 can cost


@click.command()
@click.argument("recording", metavar="FILE", type=FILE)
@click.option(
    "--sub",
    multiple=True,
    metavar="ENDPOINT",
    help="A publisher to connect to; may repeat.  [default: the node's two default endpoints]",
)
@click.option("--topic", multiple=True, help="Record this topic; may repeat.  [default: all]")
@click.option("--duration", type=POSITIVE, metavar="SECONDS", help="Stop after this long.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after N messages.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@config_option
@client_security
def record(
    recording: Path,
    sub: tuple[str, ...],
    topic: tuple[str, ...],
    duration: float | None,
    count: int | None,
    overwrite: bool,
    security: Any,
) -> None:
    """Save topics to a log for replay and publish, until Ctrl-C.

    \b
    Example:
      streamllm record run.rec --sub tcp://127.0.0.1:5555 --topic joints --topic wrench
    """
    from streamllm.logs.recording import OPENING, entry
    from streamllm.net.messages import PREDICTIONS_ENDPOINT, SAMPLES_ENDPOINT
    from streamllm.net.sockets import Subscriber

    if recording.exists() and not overwrite:
        raise StreamllmError(f"{recording} exists: choose another name, or give --overwrite")
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stops.append(number))

    endpoints, counts, total = sub or (SAMPLES_ENDPOINT, PREDICTIONS_ENDPOINT), Counter[str](), 0
    spellings = [mark + name.removeprefix("/") for name in topic for mark in ("", "/")]
    with (
        Subscriber(endpoints, spellings or None, security) as subscriber,
        recording.open("wb" if overwrite else "xb") as file,
    ):
        file.write(OPENING)
        click.echo("ready")
        now = flushed = time.monotonic()
        epoch, end = time.time() - now, now + (duration or math.inf)
        while not stops and now < end and total != count:
            message = subscriber.take() or subscriber.receive(min(FLUSH_INTERVAL, end - now))
            now = time.monotonic()
            if message:
                file.write(entry(epoch + now, *message))
                counts[message[0]] += 1
                total += 1
            if now - flushed >= FLUSH_INTERVAL:
                file.flush()
                subscriber.tend()
                flushed = now
        file.flush()
        os.fsync(file.fileno())
    heard = ", ".join(f"{n:,} on {name}" for name, n in counts.most_common(20))
    say(f"{recording}: {heard or 'nothing came from ' + ', '.join(endpoints)}", err=True)
