"""`streamllm publish`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from streamllm.cli._security import client_security
from streamllm.cli._text import say
from streamllm.cli.options import LOG, POSITIVE, Real, config_option, selection_options
from streamllm.errors import StreamllmError

DEFAULT_RATE = 100.0


@click.command()
@click.argument("path", metavar="LOG", type=LOG)
@click.option(
    "--to",
    "--pub",
    metavar="ENDPOINT",
    help="Bind here: the node's --sub. A leading > connects.  [default: the node's default]",
)
@click.option(
    "--speed",
    type=POSITIVE,
    default=1.0,
    metavar="FACTOR",
    help="This many times the log's pace; inf is as fast as the subscribers read.",
)
@click.option(
    "--rate", type=POSITIVE, metavar="HZ", help="Rows a second, whatever the log's times."
)
@click.option("--topic", multiple=True, help="Publish this topic; may repeat.  [default: all]")
@click.option(
    "--wait",
    type=Real(0, 86_400),
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="Wait this long for a subscriber; 0 starts without one.",
)
@selection_options
@config_option
@client_security
def publish(
    path: Path,
    to: str | None,
    speed: float,
    rate: float | None,
    topic: tuple[str, ...],
    wait: float,
    security: Any,
    **selected: Any,
) -> None:
    """Play a log back as messages, at its own pace or faster.

    It sends the log's own topics. With --x and --y on the command line it joins them, and sends
    `sample` messages instead.

    \b
    Examples:
      streamllm publish run.bag --speed 10
      streamllm publish run.csv --x 'q*' --y 'tau*' --rate 500
    """
    from streamllm.logs import Table, open_log, samples_of
    from streamllm.logs.base import Tally
    from streamllm.logs.playback import TableMessages, paced, sample_messages
    from streamllm.logs.table_samples import find_clock
    from streamllm.net.messages import SAMPLE, SAMPLES_ENDPOINT, packer
    from streamllm.net.sockets import Publisher
    from streamllm.signals import Selections

    source = click.get_current_context().get_parameter_source
    joins = ParameterSource.COMMANDLINE in (source("x"), source("y"))
    if joins and None in (selected["x"], selected["y"]):
        raise click.UsageError("give both --x and --y, or neither to send the log's own topics")
    log, selections, clock = open_log(path), Selections(**selected), None
    if isinstance(log, Table) and not (clock := find_clock(log, selections)) and rate is None:
        if named := [name for name in log.names if name.lower() in ("t", "time")]:
            say(f"taking the column {named[0]} for seconds (see --time and --rate)", err=True)
            clock = find_clock(log, selections := replace(selections, time=named[0]))
        else:
            say(f"the log has no time, so {DEFAULT_RATE:g} rows a second (see --rate)", err=True)
            rate = DEFAULT_RATE

    if joins:
        samples = samples_of(log, selections)
        tally, topics = samples.tally, [SAMPLE]
        messages = sample_messages(samples, timed=bool(clock) or not isinstance(log, Table))
    else:
        tally = Tally()
        log = TableMessages(log, clock, tally) if isinstance(log, Table) else log
        topics = log.topics_named(topic) if topic else log.topics()
        messages = log.messages(topics)

    sent, pack = 0, packer().pack
    with Publisher(to or SAMPLES_ENDPOINT, lossless=True, security=security) as publisher:
        if wait and topics:
            publisher.wait_until_heard(topics, wait)
        for name, _, content in paced(messages, speed, rate):
            if isinstance(content, str):
                tally.skip(f"{name or 'a message'}, after {sent:,} were sent: {content}")
            else:
                publisher.send(name, pack(content))
                sent += 1
    if not sent:
        raise StreamllmError(f"{path} has nothing to send{tally.skips()}")
    say(f"{sent:,} messages sent{tally.skips()}", err=True)
