"""The `streamllm` command.

Each command is the function of its own name in the module of its own name. Those modules import
Numba, sockets and extras inside the function, so that `--help` answers at once.
"""

import os
from importlib import import_module
from typing import Any

import click

from streamllm.cli._text import printable
from streamllm.errors import StreamllmError

COMMANDS = [
    "demo",
    "replay",
    "inspect",
    "node",
    "ctl",
    "watch",
    "record",
    "publish",
    "keygen",
    "compile",
]

# The extra that installs each optional package.
EXTRAS = {
    "matplotlib": "plot",
    "pyarrow": "tables",
    "scipy": "matlab",
    "h5py": "matlab",
    "rosbags": "ros",
    "mcap": "mcap",
    "mcap_protobuf": "mcap",
    "distributed": "cluster",
    "dask": "cluster",
}


def load_command(name: str) -> click.Command:
    return getattr(import_module(f"streamllm.cli.{name}"), name)


def explain(error: Exception) -> str | None:
    """One line for an error that the user can mend; None for a fault of ours."""
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        if package not in EXTRAS:
            return None
        return (
            f"this needs {package}, which comes with the extra '{EXTRAS[package]}': "
            f'run pip install ".[{EXTRAS[package]}]" in the streamllm source folder'
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, StreamllmError | OSError):
        return " ".join(str(error).splitlines())
    return None


class Commands(click.Group):
    """Imports a command when it is asked for, and turns errors into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise click.UsageError(
                printable(error.format_message())
            ) from error  # without the usage
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` stops reading
        except Exception as error:
            if (line := explain(error)) is None:
                raise
            raise click.ClickException(printable(line)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamllm-rt")
def main() -> None:
    """Learn Local Linear Maps online, from a log or from live sensor topics.

    \b
    Example:
      streamllm replay run.csv --x 'q*' --y 'tau*' --save arm.msgpack
      streamllm node --model arm.msgpack --snapshot live.msgpack
    """
    # Before NumPy loads. After each small product, its BLAS threads would spin on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
