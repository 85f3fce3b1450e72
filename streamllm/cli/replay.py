"""`streamllm replay`"""

import json
import os
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from streamllm.cli import explain
from streamllm.cli._reports import contents_lines, fleet_lines, fleet_report, notes, report_lines
from streamllm.cli._text import Progress, say
from streamllm.cli.options import (
    FILE,
    LOG,
    Real,
    config_option,
    override_options,
    selection_options,
)
from streamllm.errors import StreamllmError
from streamllm.files import write_atomically


@click.command()
@click.argument("logs", nargs=-1, required=True, type=LOG)
@selection_options
@click.option(
    "--delay", type=click.IntRange(0), default=0, metavar="N", help="Learn each label N rows late."
)
@click.option(
    "--holdout",
    type=Real(0, 0.9),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="Also score this last share of the rows without learning them.",
)
@click.option("--save", type=FILE, metavar="MODEL", help="Save the model, held-out tail included.")
@click.option(
    "--plot", type=FILE, help="Draw predictions, error and units into a .png, .svg or .pdf."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
@click.option(
    "--from", "--model", "start", type=FILE, metavar="MODEL", help="Start from this model."
)
@click.option("--score-only", is_flag=True, help="Score the --from model, and learn nothing.")
@click.option(
    "--max-units", type=click.IntRange(1), metavar="N", help="The capacity of a new model."
)
@override_options
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Logs at once.  [default: all cores]"
)
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@config_option
def replay(
    logs: tuple[Path, ...],
    delay: int,
    holdout: float,
    save: Path | None,
    plot: Path | None,
    as_json: bool,
    start: Path | None,
    score_only: bool,
    max_units: int | None,
    dt: float | None,
    limits: Any,
    learn_within: float | None,
    jobs: int | None,
    cluster: str | None,
    **selected: Any,
) -> None:
    """Learn from logs, and report how well each output is predicted.

    Without --x and --y, list what can be selected. Each log gets a model of its own; with several,
    write {log} into --save and --plot for the log's name.

    \b
    Examples:
      streamllm replay run.csv --x 'q*' --y 'tau*' --save arm.msgpack
      streamllm replay run.bag --x joint_states.position --y joint_states.effort
    """
    if selected["x"] is None and selected["y"] is None:
        return _list_contents(logs, as_json)
    if selected["x"] is None or selected["y"] is None:
        raise click.UsageError("give both --x and --y, or neither to list the columns")
    if score_only and start is None:
        raise click.UsageError("--score-only needs a model to score: give --from MODEL")
    saves, plots = _targets("--save", save, logs), _targets("--plot", plot, logs)
    if save and plot and save.resolve() == plot.resolve():
        raise click.UsageError(f"--save and --plot are both {save}: give each its own file")

    from streamllm import snapshot
    from streamllm.logs.fleet import replay_logs
    from streamllm.logs.replay import Result, Settings, replay_log
    from streamllm.maps.overrides import Overrides
    from streamllm.signals import Selections

    for target in saves.values():
        if target.exists() and not _may_replace(target):
            raise StreamllmError(f"--save {target} exists and is no model: choose another name")
    if plot:
        from streamllm.logs.plots import check_format, plot_replay

        check_format(plot)
    model = snapshot.load(start) if start else None
    if learn_within and not (dt or getattr(model, "dt", None)):
        need = "--learn-within needs --dt, the seconds between rows"
        source = click.get_current_context().get_parameter_source("learn_within")
        if source != ParameterSource.DEFAULT_MAP:
            raise click.UsageError(need)
        say(f"{need}, so the one in --config is left to the node", err=True)
        learn_within = None
    first = snapshot.dumps(model) if model else None
    overrides = Overrides(dt=dt, limits=limits, learn_within=learn_within)
    settings = Settings(
        Selections(**selected), delay, holdout, first, max_units, score_only, bool(plot), overrides
    )

    def keep(log: Path, result: Result | Exception) -> dict[str, Any]:
        if isinstance(result, Exception):
            return {"log": str(log), "error": explain(result) or str(result)}
        result.report["log"] = str(log)
        if save:
            write_atomically(saves[log], result.snapshot)
        if plot:
            plot_replay(result, plots[log])
        return result.report

    if len(logs) == 1 and cluster is None:
        with Progress("rows") as progress:
            report = keep(logs[0], replay_log(logs[0], settings, progress))
        say(*notes(report) if as_json else [], err=True)
        return say(*[json.dumps(report)] if as_json else report_lines(report))

    reports = []
    with Progress("logs") as progress:
        for log, result in zip(logs, replay_logs(logs, settings, jobs, cluster), strict=True):
            reports.append(keep(log, result))
            progress(len(reports), len(logs))
    say(*([json.dumps(fleet_report(reports))] if as_json else fleet_lines(reports)))
    if errors := [report["error"] for report in reports if "error" in report]:
        say(*(f"Error: {error}" for error in errors), err=True)
        raise click.exceptions.Exit(1)


def _list_contents(logs: tuple[Path, ...], as_json: bool) -> None:
    from streamllm.logs import open_log
    from streamllm.logs.contents import contents

    found = {str(log): contents(open_log(log)) for log in logs}
    if as_json:
        return click.echo(json.dumps({"columns": found}))
    for log, entries in found.items():
        say(f"{log} has, for --x and --y:", *contents_lines(entries))


def _may_replace(path: Path) -> bool:
    """`--save *.csv` must not cost the first of those logs."""
    from streamllm.snapshot import is_snapshot

    return path.is_file() and (is_snapshot(path) or not path.stat().st_size)


def _targets(option: str, pattern: Path | None, logs: tuple[Path, ...]) -> dict[Path, Path]:
    """Each log's output file, checked before the work so that neither it nor a log is lost."""
    if pattern is None:
        return {}
    targets = {log: Path(str(pattern).replace("{log}", log.stem)) for log in logs}
    if len(set(targets.values())) < len(targets):
        raise StreamllmError(
            f"{option} {pattern} would be one file for several logs: write {{log}} into it, "
            "and give the logs different names"
        )
    sources = {log.resolve() for log in logs}
    for target in targets.values():
        if target.resolve() in sources:
            raise StreamllmError(f"{option} {target} would overwrite a log: choose another name")
        if not target.parent.is_dir():
            raise StreamllmError(f"{option} {target}: there is no folder {target.parent}")
        if not os.access(target.parent, os.W_OK):
            raise StreamllmError(f"{option} {target}: the folder {target.parent} is not writable")
    return targets
