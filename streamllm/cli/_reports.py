"""Replay's reports as lines of text."""

from statistics import fmean
from typing import Any

from streamllm.cli._text import aligned, figure

Report = dict[str, Any]
ERRORS = ("nmse", "last_label_nmse", "linear_nmse")
TOTALS = ("rows", "skipped", "held", "held_back")


def contents_lines(entries: list[Report]) -> list[str]:
    rows = []
    for entry in entries:
        elements, start = entry["elements"], entry.get("column")
        place = f"{start}:{start + len(elements)}" if elements and start is not None else start
        picks = ",".join(elements) if not "".join(elements).isdigit() else f"0:{len(elements)}"
        name = entry["name"] + (f"[{picks}]" if elements else "")
        note = f"({entry['note']})" if entry["note"] else ""
        rows.append(["" if start is None else f"  {place}", name, note])
    return aligned(rows, left=3)


def notes(report: Report) -> list[str]:
    """What a reader must know before trusting the figures."""
    lines = [report["remark"]] if report["remark"] else []
    lines += report["overridden"]
    if report["skipped"]:
        lines.append(f"{report['skipped']:,} skipped; the first is {report['first_skipped']}")
    if left_out := report["held"] - report["held_back"]:
        lines.append(f"{left_out:,} left out by --learn-if")
    if report["held_back"]:
        lines.append(
            f"{report['held_back']:,} held back by the model, as far out of range or beyond "
            "--learn-within: they are scored, but not learned"
        )
    if report["unlabelled"]:
        lines.append(f"{report['unlabelled']:,} rows have no {report['outputs'][0]}, so no label")
    if shared := [name for name in report["outputs"] if name in report["inputs"]]:
        lines.append(f"{shared[0]} is both an input and an output, so its error means nothing")
    return lines


def report_lines(report: Report) -> list[str]:
    size = "" if report["units"] is None else f", {report['units']} units"
    widths = f"{len(report['inputs'])} inputs, {len(report['outputs'])} outputs"
    late = f" {report['delay']:,} rows later" if report["delay"] else ""
    how = f"predicted, then learned{late}" if report["learned"] else "predicted, and none learned"
    lines = [f"{report['log']}: {report['rows']:,} rows, {widths}{size}", *notes(report), ""]
    lines += [f"The last {report['scored']:,} rows, each {how}:", *_errors(report, report)]
    if (tail := report["holdout"]) and report["learned"]:
        lines += ["", f"The last {tail['rows']:,} rows, held out from learning:"]
        lines += _errors(report, tail)
    return lines


def _errors(report: Report, figures: Report) -> list[str]:
    rows = [
        [f"  {name}", *(figure(figures[key][j]) for key in ("rmse", *ERRORS))]
        for j, name in enumerate(report["outputs"])
    ]
    if len(rows) > 1:
        rows.append(["  mean", "", *(figure(mean(figures[key])) for key in ERRORS)])
    return aligned([["  output", "RMSE", "nMSE", "last label nMSE", "linear nMSE"], *rows])


def mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def fleet_lines(reports: list[Report]) -> list[str]:
    """A row for each log, with the mean nMSE of its outputs."""
    rows = [["log", "rows", "skipped", "held", "units", "nMSE", "last label", "linear", "held out"]]
    remarks = []
    for report in reports:
        if "error" in report:
            rows.append([report["log"], "failed", *[""] * 7])
            continue
        errors = [report[key] for key in ERRORS] + [(report["holdout"] or {}).get("nmse", [])]
        counts = [f"{report[key] or 0:,}" for key in ("rows", "skipped", "held", "units")]
        rows.append([report["log"], *counts, *(figure(mean(values)) for values in errors)])
        remarks += [f"{report['log']}: {note}" for note in notes(report)]
    return aligned(rows) + remarks


def fleet_report(reports: list[Report]) -> Report:
    """The totals, each output's mean nMSE over the logs with the first's outputs, and each log."""
    done = [report for report in reports if "error" not in report]
    alike = [report["nmse"] for report in done if report["outputs"] == done[0]["outputs"]]
    return {
        **{key: sum(report[key] for report in done) for key in TOTALS},
        "nmse": [mean(list(values)) for values in zip(*alike, strict=True)],
        "logs": reports,
    }
