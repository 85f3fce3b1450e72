"""The two shapes of a log, a table and a list of messages, and the count of what was not used."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamllm.errors import SettingError, StreamllmError
from streamllm.signals.grammar import DEFAULT_TOPIC, suggest

BLOCK_CELLS = 2**18
FORMATS = "A log is text in UTF-8, npz, MATLAB, Parquet, a ROS bag, MCAP or a recording"

# What a column is read as. A time may also be a date, and a switch a boolean.
Kind = Literal["number", "time", "switch"]
Wanted = Sequence[tuple[int, Kind]]


class LogError(StreamllmError, ValueError):
    """A log cannot be read, or holds nothing to learn from."""


class Block(NamedTuple):
    """Consecutive rows of some columns. A cell that is empty or no number is NaN."""

    rows: NDArray[np.int64]  # as the user would count them
    cells: NDArray[np.float64]  # (columns, rows)
    filled: NDArray[np.bool_]  # (columns, rows)
    faults: dict[int, str]  # by row, why it has a NaN that the file did not spell

    @classmethod
    def from_arrow(cls, columns: Sequence[Any], first: int) -> "Block":
        """Of float64 columns, whose nulls are the empty cells."""
        cells = np.empty((len(columns), len(columns[0])))
        filled = np.ones(cells.shape, bool)
        for i, column in enumerate(columns):
            cells[i] = column.to_numpy(zero_copy_only=False)
            if column.null_count:
                filled[i] = column.is_valid().to_numpy(zero_copy_only=False)
        return cls(np.arange(first, first + cells.shape[1]), cells, filled, {})


class Log:
    remark: str | None = None  # a doubt about how it was read, for the user

    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = 0.0  # the share that has been read


class Table(Log):
    """Rows of named columns."""

    row_word = "row"
    names: list[str]
    texts: Collection[int] = ()  # the columns that hold neither numbers nor booleans

    def signals(self) -> list[int]:
        """The columns that can be read together, when none are selected."""
        return [i for i in range(len(self.names)) if i not in self.texts]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        raise NotImplementedError


class Message(NamedTuple):
    topic: str
    arrival: float
    content: dict[Any, Any] | str  # a str says why it could not be decoded


class MessageLog(Log):
    """Maps on topics, in the order of their arrival."""

    def topics(self) -> list[str]:
        raise NotImplementedError

    def topics_named(self, wanted: Collection[str]) -> list[str]:
        """The log's own spellings of topics that it must have. A leading / makes no difference."""
        there = self.topics()
        bare = {topic.removeprefix("/") for topic in there}
        for topic in wanted:
            if topic.removeprefix("/") not in bare:
                why = (
                    " (where a name without TOPIC. is looked for)" if topic == DEFAULT_TOPIC else ""
                )
                raise SettingError(
                    f"{self.path} has no topic {topic!r}{why}{suggest(topic, there)}"
                )
        chosen = {topic.removeprefix("/") for topic in wanted}
        return [topic for topic in there if topic.removeprefix("/") in chosen]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """The caller may take topics out of `topics` as it goes, which spares decoding them."""
        raise NotImplementedError


@dataclass
class Tally:
    """What became of the rows or messages that gave no sample."""

    skipped: int = 0
    first_skipped: str | None = None
    held: int = 0  # by --learn-if
    unlabelled: int = 0  # rows or messages that bring only other values

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped += count
        self.first_skipped = self.first_skipped or reason

    def skips(self) -> str:
        """The end of a sentence, empty if nothing was skipped."""
        return (
            f"; {self.skipped:,} skipped, the first at {self.first_skipped}" if self.skipped else ""
        )


@contextmanager
def library_errors(path: Path) -> Iterator[None]:
    """Reader libraries raise all kinds of error at a damaged file. Make them ours."""
    try:
        yield
    except (StreamllmError, ImportError):
        raise
    except Exception as error:
        raise LogError(f"{path} cannot be read: {describe(error)}") from error


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    """A decoder's result, or a str that says why there is none."""
    try:
        return function(*arguments)
    except ImportError:
        raise
    except Exception as error:
        return describe(error)


def describe(error: Exception) -> str:
    return str(error)[:300] or type(error).__name__
