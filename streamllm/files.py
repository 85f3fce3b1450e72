"""Writing a file so that a crash leaves the old content or the new."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

Location = str | os.PathLike[str]
Piece = bytes | memoryview


def write_atomically(path: Location, data: Piece | Iterable[Piece]) -> None:
    """Write to a temporary file, sync it, rename it to `path`, and sync the folder."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with open(temporary, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.writelines([data] if isinstance(data, bytes | memoryview) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_leftovers(path: Path) -> None:
    """Delete the temporary files of writes that were killed. No other write may be under way."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        leftover.unlink()
