"""`streamllm inspect`"""

import json
from pathlib import Path

import click

from streamllm.cli._text import aligned, say
from streamllm.cli.options import FILE
from streamllm.errors import SettingError


@click.command()
@click.argument("path", metavar="MODEL", type=FILE)
@click.option("--plot", type=FILE, help="Draw the units and a slice into a .png, .svg or .pdf.")
@click.option(
    "--along",
    metavar="INPUT[,INPUT]",
    help="The input to slice along, and a second for the units.  [default: two that vary]",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
def inspect(path: Path, plot: Path | None, along: str | None, as_json: bool) -> None:
    """Say what a snapshot holds.

    \b
    Example:
      streamllm inspect arm.msgpack --plot arm.png --along q2,q3
    """
    from streamllm.maps.overrides import settings_of
    from streamllm.signals.grammar import parse, select
    from streamllm.snapshot import load

    model = load(path)
    facts = model.summary() | {
        **settings_of(model),
        "input_names": model.input_names,
        "output_names": model.output_names,
        "origin": model.origin,
        "bytes": path.stat().st_size,
    }
    if plot:
        from streamllm.logs.plots import plot_model

        names = model.input_names or [f"x[{i}]" for i in range(model.n_inputs)]
        terms = parse(along, "along") if along else []
        chosen = [i for term in terms for i in select(term.name(term.text), names)]
        if len(chosen) > 2:
            raise SettingError(f"--along {along} is {len(chosen)} inputs, but must be one or two")
        plot_model(model, plot, chosen)
    if as_json:
        return click.echo(json.dumps(facts))
    rows = [
        [
            key.replace("_", " "),
            ", ".join(map(str, value)) if isinstance(value, tuple) else str(value),
        ]
        for key, value in facts.items()
        if value is not None
    ]
    say(*aligned(rows, left=2))
