"""One TOML file of options for all commands.

A key is an option's name. At the top it serves every command that has the option; in a table such
as `[node]` it serves that command alone.
"""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from streamllm.cli import COMMANDS, load_command
from streamllm.errors import StreamllmError


def apply_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Make the file's values the defaults of the running command."""
    if path is None:
        return
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise StreamllmError(f"{path} is not TOML in UTF-8: {error}") from error

    known = {name: _parameters(load_command(name)) for name in COMMANDS}
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    top = {key: value for key, value in document.items() if key not in tables}
    everyones = {key: p for parameters in known.values() for key, p in parameters.items()}
    settings = _checked(top, everyones, f"{path}")
    for name, table in tables.items():
        if name not in known:
            raise StreamllmError(f"{path}: [{name}] is not a command ({', '.join(known)})")
        section = _checked(table, known[name], f"{path} [{name}]")
        if name == ctx.command.name:
            settings |= section

    ctx.default_map = {
        str(parameter.name): _default(parameter, settings[key], path, key)
        for key, parameter in _parameters(ctx.command).items()
        if key in settings
    }


def _parameters(command: click.Command) -> dict[str, click.Parameter]:
    """By first long name only, so that an alias never takes another command's setting."""
    return {
        next((name[2:] for name in p.opts if name.startswith("--")), p.opts[0]): p
        for p in command.params
        if p.expose_value
    }


def _checked(table: dict[str, Any], known: dict[str, Any], where: str) -> dict[str, Any]:
    """The table with `max_age` spelled `max-age`, refused if a key is no option."""
    settings = {key.replace("_", "-"): value for key, value in table.items()}
    if len(settings) < len(table):
        raise StreamllmError(f"{where}: an option is set twice, once with - and once with _")
    for key in settings.keys() - known.keys():
        nearest = get_close_matches(key.lower(), known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else "see --help for the names"
        raise StreamllmError(f"{where}: {key!r} is not an option; {hint}")
    return settings


def _default(parameter: click.Parameter, value: Any, path: Path, key: str) -> Any:
    """A TOML value as the text one would type, so that it is checked in the same way."""
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in values):
        raise StreamllmError(f"{path}: {key} = {value!r} must be text, a number or a list of them")
    if isinstance(parameter.type, click.Path):
        values = [path.parent / Path(str(item)).expanduser() for item in values]
    texts = [str(item) for item in values]
    return texts if parameter.multiple or parameter.nargs != 1 else ",".join(texts)
