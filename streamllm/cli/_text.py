"""Plain text for a terminal, in which names from users' files stay text."""

import sys
from collections.abc import Iterable, Sequence
from time import monotonic

import click


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def aligned(rows: Iterable[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns flush left, and the others flush right."""
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in table
    ]


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"


class Progress:
    """A line on standard error: redrawn on a terminal, and repeated now and then elsewhere."""

    def __init__(self, noun: str) -> None:
        self._noun, self._terminal = noun, sys.stderr.isatty()
        self._interval = 0.2 if self._terminal else 5.0
        self._due, self._drawn = monotonic() + max(self._interval, 1.0), False

    def __call__(self, done: int, total: int) -> None:
        if monotonic() >= self._due:
            self._due, self._drawn = monotonic() + self._interval, True
            line = f"{done / total:4.0%}  {done:,} {self._noun}"
            click.echo(f"\r{line}" if self._terminal else line, err=True, nl=not self._terminal)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._terminal and self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
