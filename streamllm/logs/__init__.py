"""Recorded files in, arrays out."""

from importlib import import_module
from pathlib import Path

from streamllm.logs.base import LogError, MessageLog, Table, library_errors
from streamllm.logs.message_samples import MessageSamples
from streamllm.logs.recording import OPENING
from streamllm.logs.samples import Samples
from streamllm.logs.table_samples import TableSamples
from streamllm.signals import Selections

__all__ = ["LogError", "MessageLog", "Table", "open_log", "samples_of"]

# How each kind of file begins, and its reader. Anything else is taken for text.
READERS = {
    b"PAR1": "parquet.ParquetTable",
    b"PK\x03\x04": "arrays.read_numpy",
    b"\x93NUMPY": "arrays.read_numpy",
    b"MATLAB 5.0 MAT-file": "arrays.read_matlab",
    b"MATLAB 7.3 MAT-file": "arrays.read_matlab_hdf5",
    b"#ROSBAG V": "bags.Bag",
    b"SQLite format 3\0": "bags.Bag",
    b"\x89MCAP": "mcap_files.McapFile",
    OPENING: "recording.Recording",
    b"": "text.table.TextTable",
}


def open_log(path: Path) -> Table | MessageLog:
    """The reader that suits a file's first bytes. A folder is a ROS 2 bag."""
    if path.is_dir():
        reader = "bags.Bag"
    elif path.exists() and not path.is_file():
        raise LogError(f"{path} is a pipe or device, but a log must be a file: save it first")
    else:
        with path.open("rb") as file:
            start = file.read(64)
        reader = next(reader for opening, reader in READERS.items() if start.startswith(opening))
    module, name = reader.rsplit(".", 1)
    with library_errors(path):
        return getattr(import_module(f"streamllm.logs.{module}"), name)(path)


def samples_of(log: Table | MessageLog, selections: Selections) -> Samples:
    return (
        TableSamples(log, selections) if isinstance(log, Table) else MessageSamples(log, selections)
    )
