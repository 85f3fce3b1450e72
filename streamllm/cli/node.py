"""streamllm node"""

import logging
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from streamllm.cli._security import insecure_option
from streamllm.cli.options import FILE, POSITIVE, config_option, override_options, selection_options
from streamllm.net.messages import PREDICTIONS_ENDPOINT, SAMPLES_ENDPOINT

COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@config_option
@click.option("--sub", multiple=True, default=[SAMPLES_ENDPOINT], metavar="ENDPOINT",
              help="Connect here for samples; @ENDPOINT binds. May repeat.")  # fmt: skip
@click.option("--pub", default=PREDICTIONS_ENDPOINT, metavar="ENDPOINT",
              help="Bind here for predictions and status; >ENDPOINT connects.")  # fmt: skip
@click.option("--control", metavar="ENDPOINT", help="Bind here for `streamllm ctl`.")
@click.option("--inputs", type=COUNT, help="The width of x.  [default: that of the first]")
@click.option("--outputs", type=COUNT, help="The width of y.  [default: that of the first]")
@click.option("--max-units", type=COUNT, help="The capacity of a new model.")
@click.option("--model", type=FILE, help="Start from this file, which is never written to.")
@click.option("--snapshot", type=FILE, help="Save to this file, and resume from it.")
@click.option("--snapshot-interval", type=POSITIVE, default=30.0, metavar="SECONDS",
              help="The most learning that a crash may cost.")  # fmt: skip
@selection_options
@click.option("--frozen", is_flag=True, help="Predict without learning.")
@override_options
@click.option("--label-buffer", type=COUNT, default=4096, metavar="N",
              help="How many samples may wait for a late label.")  # fmt: skip
@click.option("--std", is_flag=True, help="Add std and novelty to each prediction.")
@click.option("--latest", is_flag=True, help="When behind, answer only the newest sample.")
@click.option("--spin", is_flag=True, help="Never sleep: faster replies for a whole core.")
@click.option("--key", type=FILE, help="The node's NAME.key_secret, to encrypt tcp.")
@click.option("--allow", type=click.Path(path_type=Path), multiple=True,
              help="A client's NAME.key, or a folder of them. May repeat.")  # fmt: skip
@insecure_option
def node(
    key: Path | None,
    allow: tuple[Path, ...],
    insecure: bool,
    **options: Any,
) -> None:
    """Predict and learn live, over ZeroMQ.

    It answers each `sample` message with a `prediction`. With --x and --y it reads your own sensor
    topics instead. It prints `ready` once it listens, and saves on SIGINT and SIGTERM.

    \b
    Example:
      streamllm node --inputs 21 --outputs 7 --snapshot arm.msgpack
      streamllm node --x 'joints.q,joints.qd,d(joints.qd)' --y wrench.force
    """
    from streamllm.net.errors import log
    from streamllm.net.predictor import Policy
    from streamllm.net.security import Security
    from streamllm.net.serve import serve
    from streamllm.net.settings import Settings
    from streamllm.signals import Selections

    selected = {name: options.pop(name) for name in ("x", "y", "query", "time", "max_age")}
    if selected["x"] is None and any(selected[name] for name in ("y", "query", "time")):
        raise click.UsageError("--y, --query and --time need --x, which selects the inputs")
    if options["pub"] in options["sub"]:
        raise click.UsageError("--sub and --pub are the same, but each direction needs an endpoint")
    if allow and not key:
        raise click.UsageError("--allow needs --key, the node's own NAME.key_secret")
    policy = Policy(**{field.name: options.pop(field.name) for field in fields(Policy)})
    security = Security.for_node(key, allow) if key else Security()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    serve(
        Settings(
            security=replace(security, insecure=insecure),
            selections=selected["x"] and Selections(**selected, learn_if=options["learn_if"]),
            policy=policy,
            **options,
        )
    )
