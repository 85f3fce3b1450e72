"""Parquet files, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from streamllm.logs.base import BLOCK_CELLS, Block, LogError, Table, Wanted, library_errors
from streamllm.signals.fields import MAX_ARRAY
from streamllm.signals.grammar import TIME_UNITS


class ParquetTable(Table):
    """A struct's fields are `name.field`, and a list's elements `name[0]`, as wide as at first."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as file:
            if not file.metadata.num_rows:
                raise LogError(f"{path} has no rows")
            found = [leaf for name in file.schema_arrow.names for leaf in _first_leaves(file, name)]
        self.names, self._routes, self._types = map(list, zip(*found, strict=True))
        self.texts = {i for i in range(len(found)) if not self._can_be(i, "switch")}

    def _open(self) -> Any:
        """By default Arrow reads a row group whole, and one can be the whole file."""
        return pyarrow.parquet.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16)

    def _can_be(self, i: int, kind: str) -> bool:
        t, types = self._types[i], pa.types
        if kind == "time" and (types.is_timestamp(t) or types.is_duration(t)):
            return True
        if kind == "switch" and types.is_boolean(t):
            return True
        return types.is_floating(t) or types.is_integer(t) or types.is_decimal(t)

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        for i, kind in wanted:
            if not self._can_be(i, kind):
                raise LogError(f"{self.path}: {self.names[i]} holds {self._types[i]}, not numbers")
        routes, first = [self._routes[i] for i, _ in wanted], 1
        roots, size = list({route[0] for route in routes}), BLOCK_CELLS // len(wanted) + 1
        with library_errors(self.path), self._open() as file:
            for batch in file.iter_batches(size, columns=roots, use_threads=False):
                self.progress = (first - 1 + len(batch)) / file.metadata.num_rows
                yield Block.from_arrow([_floats(_follow(batch, route)) for route in routes], first)
                first += len(batch)


def _is_list(kind: Any) -> bool:
    types = pa.types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def _first_leaves(file: Any, name: str) -> list[tuple[str, Any, Any]]:
    """A list has no width until its first value, which a slow topic may bring late."""
    for batch in file.iter_batches(1024, columns=[name], use_threads=False):
        if found := list(_leaves(batch[name], name, (name,))):
            return found
    return []


def _leaves(array: Any, name: str, route: tuple[Any, ...]) -> Iterator[tuple[str, Any, Any]]:
    """The name, route and type of each column within an array. A list's step is (index, width)."""
    if pa.types.is_struct(array.type):
        for key in array.type.names:
            yield from _leaves(_follow(array, (key,)), f"{name}.{key}", (*route, key))
    elif _is_list(array.type):
        widths = pa.compute.list_value_length(array).drop_null().to_numpy()
        width = int(np.bincount(widths[widths > 0], minlength=1).argmax())
        for i in range(width if width <= MAX_ARRAY else 0):
            step = (i, width)
            yield from _leaves(_follow(array, (step,)), f"{name}[{i}]", (*route, step))
    else:
        yield name, route, array.type


def _follow(array: Any, route: tuple[Any, ...]) -> Any:
    """A list of another width than at first counts as empty."""
    for step in route:
        if isinstance(array, pa.RecordBatch):
            array = array[step]
        elif isinstance(step, str):
            array = array.flatten()[array.type.get_field_index(step)]
        else:
            index, width = step
            lengths = pa.compute.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
            places = pa.array(np.cumsum(lengths) - lengths + index, mask=lengths != width)
            array = array.flatten().take(places)
    return array


def _floats(array: Any) -> Any:
    if unit := getattr(array.type, "unit", None):
        return pa.compute.multiply(_floats(array.cast(pa.int64())), TIME_UNITS[unit])
    return array.cast(pa.float64(), safe=False)
