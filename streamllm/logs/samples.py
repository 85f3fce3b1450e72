"""A log's labelled samples, joined by the node's rule."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.compiled.status import LARGEST
from streamllm.logs.base import MessageLog, Table, Tally


class Chunk(NamedTuple):
    t: Floats
    x: Floats
    y: Floats


class Samples:
    """Iterate once for chunks of usable samples. The names are known from the first chunk on."""

    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()

    def __init__(self, log: Table | MessageLog) -> None:
        self.log, self.tally = log, Tally()

    def __iter__(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def _why_refused(self, x: Floats, y: Floats) -> str:
        values = zip(self.input_names + self.output_names, [*x, *y], strict=True)
        name, value = next((name, value) for name, value in values if not abs(value) <= LARGEST)
        return f"{name} is {value:g}"


def is_usable(values: Floats) -> Any:
    """For each row. Nearly always all are, which two passes over the whole can tell."""
    if not values.size or -LARGEST <= values.min() <= values.max() <= LARGEST:
        return np.ones(len(values), bool)
    return (np.abs(values) <= LARGEST).all(axis=1)
