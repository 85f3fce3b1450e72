"""Files of named arrays, from NumPy and MATLAB. They are held in memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from streamllm.logs.base import BLOCK_CELLS, FORMATS, Block, LogError, Table, Wanted
from streamllm.signals.fields import MAX_ARRAY

WIDEST = 64  # an array with a last axis longer than this and its first has time along its last axis
LONGEST_LIST = 256  # of MATLAB structs or cells, above which each is a sample, not a signal


class ArrayTable(Table):
    """A vector is the column `name`, a matrix `name[0]`, ..., and a struct `name.field`."""

    def __init__(self, path: Path, arrays: Iterable[tuple[str, Any]]) -> None:
        super().__init__(path)
        columns = dict(column for name, value in arrays for column in _columns(name, value))
        if not columns:
            raise LogError(f"{path} holds no arrays of numbers. {FORMATS}")
        self.names, self._columns = list(columns), list(columns.values())

    def signals(self) -> list[int]:
        longest = max(map(len, self._columns))
        return [i for i, column in enumerate(self._columns) if len(column) == longest]

    def blocks(self, wanted: Wanted) -> Iterator[Block]:
        columns = [self._columns[i] for i, _ in wanted]
        length, size = len(columns[0]), BLOCK_CELLS // len(wanted) + 1
        for (i, kind), column in zip(wanted, columns, strict=True):
            if column.dtype == bool and kind != "switch":
                raise LogError(f"{self.path}: {self.names[i]} holds booleans, not numbers")
            if len(column) != length:
                raise LogError(
                    f"{self.path}: {self.names[i]} has {len(column)} rows, but "
                    f"{self.names[wanted[0][0]]} has {length}; select arrays of one length"
                )
        for start in range(0, length, size):
            cells = np.array([column[start : start + size] for column in columns], np.float64)
            rows = start + 1 + np.arange(cells.shape[1])
            self.progress = rows[-1] / length
            yield Block(rows, cells, np.ones(cells.shape, bool), {})


def _columns(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    if isinstance(value, list) and len(value) <= LONGEST_LIST:
        for i, item in enumerate(value):
            yield from _columns(f"{name}[{i}]", item)
    if not isinstance(value, Mapping | np.ndarray):
        return
    fields = value if isinstance(value, Mapping) else value.dtype.names
    for field in fields or ():
        yield from _columns(f"{name}.{field}" if name else field, value[field])
    if isinstance(value, Mapping) or value.dtype.kind not in "biuf" or value.size < 2:
        return
    value = value.squeeze()
    if value.shape[-1] > max(len(value), WIDEST):
        value = np.moveaxis(value, -1, 0)
    array = value.reshape(len(value), -1)
    if array.shape[1] == 1:
        yield name or "0", array[:, 0]
    elif array.shape[1] <= MAX_ARRAY:
        yield from ((f"{name}[{i}]" if name else str(i), c) for i, c in enumerate(array.T))


def read_numpy(path: Path) -> ArrayTable:
    """npy or npz. Arrays of objects are pickles, and are left unread."""
    with path.open("rb") as file:
        content = np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return ArrayTable(path, [("", content)])
        arrays = {}
        for name in content:
            with suppress(ValueError):
                arrays[name] = content[name]
    return ArrayTable(path, arrays.items())


def read_matlab(path: Path) -> ArrayTable:
    from scipy.io import loadmat

    variables = loadmat(path, simplify_cells=True)
    kept = {name: v for name, v in variables.items() if not name.startswith("__")}
    return ArrayTable(path, kept.items())


def read_matlab_hdf5(path: Path) -> ArrayTable:
    """What `save -v7.3` writes: HDF5, with the axes reversed and text stored as integers."""
    import h5py

    arrays = {}

    def visit(name: str, item: Any) -> None:
        is_data = isinstance(item, h5py.Dataset) and not name.startswith("#")
        if is_data and item.attrs.get("MATLAB_class") != b"char":
            arrays[name.replace("/", ".")] = item[()].T

    with h5py.File(path) as file:
        file.visititems(visit)
    return ArrayTable(path, arrays.items())
