"""Options that mean the same in every command."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from streamllm.cli.config import apply_config

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
LOG = click.Path(path_type=Path)  # a ROS 2 bag is a folder


class Real(click.FloatRange):
    """Click's range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail("nan is not a number.", param, ctx)
        return number


POSITIVE = Real(min=0, min_open=True)

config_option = click.option(
    "--config",
    type=FILE,
    metavar="FILE.toml",
    is_eager=True,
    expose_value=False,
    callback=apply_config,
    help="Read options from a TOML file. Those on the command line win.",
)


def _selection(name: str, help: str) -> Any:
    """Given several times, its values add up: click would keep only the last."""
    return click.option(
        name,
        metavar="SELECTION",
        multiple=True,
        callback=lambda _context, _parameter, texts: ",".join(texts) if texts else None,
        help=help,
    )


_SELECTION_OPTIONS = [
    _selection("--x", "The inputs, such as joints.q,imu.gyro[0:2]."),
    _selection("--y", "The labels, such as wrench.force."),
    _selection("--query", "Predict here instead of at --x."),
    click.option(
        "--learn-if", metavar="TOPIC.FIELD", help="Learn only while this field is true or not 0."
    ),
    click.option(
        "--time", metavar="FIELD", help="The field that holds the time.  [default: arrival]"
    ),
    click.option(
        "--max-age",
        type=POSITIVE,
        default=0.1,
        show_default=True,
        metavar="SECONDS",
        help="A value older than this makes a sample stale.",
    ),
]


def selection_options(command: F) -> F:
    """Add the parameters x, y, query, learn_if, time (each str | None) and max_age."""
    for option in reversed(_SELECTION_OPTIONS):
        command = option(command)
    return command


def _limits(
    _context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[float, float], ...] | None:
    """Two bare numbers are one pair too, which is what `limits = [-5, 5]` in a file gives."""
    if not texts:
        return None
    text = ",".join(texts)
    pairs = [pair.split(":") for pair in text.split(",")] if ":" in text else [text.split(",")]
    try:
        return tuple((float(low), float(high)) for low, high in pairs)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} must be LOW:HIGH for all outputs or for each, such as -40:40,0:inf."
        ) from None


def override_options(command: F) -> F:
    """Add the parameters dt, limits and learn_within, which are the fields of `Overrides`."""
    dt = click.option("--dt", type=POSITIVE, metavar="SECONDS",
                      help="The time between samples.  [default: the model's]")  # fmt: skip
    limits = click.option("--limits", multiple=True, callback=_limits, metavar="LOW:HIGH[,...]",
                          help="Keep predictions within these, for all outputs or for each.  "
                               "[default: the model's]")  # fmt: skip
    within = click.option("--learn-within", type=POSITIVE, metavar="K",
                          help="Learn only while every residual is within K std.")  # fmt: skip
    return dt(limits(within(command)))
