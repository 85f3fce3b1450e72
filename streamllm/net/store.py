"""A node's snapshot file, its earlier generations, and the lock that makes them its own."""

import errno
import fcntl
import math
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from streamllm import snapshot
from streamllm.errors import SnapshotError
from streamllm.files import remove_leftovers, write_atomically
from streamllm.model import Model
from streamllm.net.errors import log

# FILE.1 is renewed after this many seconds, FILE.2 from FILE.1 after the next many, and so on.
SPACING = (60.0, 600.0, 3600.0, 86400.0)
SPELL, PAUSE = 50e-6, 50e-6  # seconds of writing, and then of leaving the core and the GIL free


class Store:
    """FILE, and FILE.1 to FILE.4. A context manager, which holds the lock."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.generations = [Path(f"{self.path}.{k + 1}") for k in range(len(SPACING))]
        self._lock_path = self.path.with_name(f".{self.path.name}.lock")
        self._lock: BinaryIO | None = None
        self._damaged: list[Path] = []
        self._known: bytes | None = None  # the checksum of FILE as we last read or wrote it

    def __enter__(self) -> Self:
        self._hold()
        return self

    def __exit__(self, *error: object) -> None:
        if self._holds():
            self._lock_path.unlink()
        if self._lock:
            self._lock.close()

    def load(self) -> Model | None:
        """The newest generation that loads, or None if there is no FILE. It changes no file."""
        if not self.path.exists():
            if any(map(Path.exists, self.generations)):
                log.warning(
                    "%s is missing, so the node starts afresh and sets its generations aside: to "
                    "resume one instead, stop the node and copy it to that name",
                    self.path,
                )
            return None
        faults, self._known = [], _checksum(self.path)
        for file in filter(Path.exists, [self.path, *self.generations]):
            try:
                model = snapshot.load(file)
            except snapshot.NewerSnapshotError:
                raise
            except SnapshotError as error:
                self._damaged.append(file)
                faults.append(str(error))
                continue
            for fault in faults:
                log.warning("%s", fault)
            log.info("resuming from %s, written %s", file, time.ctime(file.stat().st_mtime))
            return model
        raise SnapshotError(
            f"{'; '.join(faults)}. Nothing was changed: restore the file, or move it away to "
            "start afresh"
        )

    def begin(self, model: Model) -> None:
        """Set aside what `load` could not use, and see that FILE holds `model`.

        If that changes a whole FILE, as a newer format does, the original becomes FILE.1.
        """
        self._hold()
        is_whole = self._known is not None and self.path not in self._damaged
        for file in (self.path, *self.generations):
            remove_leftovers(file)
        while self._damaged:
            self._set_aside(self._damaged[-1], "damaged")
            self._damaged.pop()
        for file in filter(Path.exists, self.generations):
            if self._known is None or not snapshot.is_snapshot(file):
                self._set_aside(file, "old")
        data = snapshot.dumps(model)
        if is_whole and self.path.exists() and not data.endswith(_checksum(self.path)):
            self._make_room(0, math.inf)
            write_atomically(self.generations[0], self.path.read_bytes())
        self._replace([data])

    def write(self, pieces: Iterable[snapshot.Piece]) -> None:
        """Replace FILE, which exists and loads at every moment of this."""
        self._hold()  # anew, if the folder vanished and is back
        if not self.path.exists() or _checksum(self.path) != self._known:
            self._replace(pieces)
            return
        with self.path.open("rb") as previous:
            self._replace(pieces)  # first, so that a generation never makes FILE late
            if self._make_room(0, time.time()):
                blocks = iter(partial(previous.read, snapshot.LARGE), b"")
                write_atomically(self.generations[0], _paced(blocks))

    def _replace(self, pieces: Iterable[snapshot.Piece]) -> None:
        # Someone has restored a backup under us, or mounted the disk that holds the real one.
        if self.path.exists() and (found := _checksum(self.path)) != self._known:
            self._set_aside(self.path, "old")
            self._known = found
        write_atomically(self.path, _paced(pieces))
        self._known = _checksum(self.path)

    def _make_room(self, k: int, newcomer: float) -> bool:
        """Whether generation k is due to give way to one of that time. If so, offer it to k + 1."""
        if not self.generations[k].exists():
            return True
        written = self.generations[k].stat().st_mtime
        if abs(newcomer - written) < SPACING[k]:  # a robot's clock may also jump back
            return False
        if k + 1 < len(SPACING) and self._make_room(k + 1, written):
            self.generations[k].replace(self.generations[k + 1])
        return True

    def _set_aside(self, file: Path, why: str) -> None:
        aside = Path(f"{file}.{why}-{time.time_ns():x}")
        if file == self.path:  # a missing FILE would mean a fresh start after a crash just now
            write_atomically(aside, file.read_bytes())
        else:
            file.rename(aside)
        log.warning("set %s aside as %s", file, aside.name)

    def _hold(self) -> None:
        # A node that stops deletes the lock file, perhaps between our opening and locking it.
        while not self._holds():
            try:
                lock = self._lock_path.open("ab")
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.path)) from None
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
                cause = "another node uses this snapshot: stop it, or choose another --snapshot"
                raise OSError(errno.EBUSY, cause, str(self.path)) from None
            if self._lock:
                self._lock.close()
            self._lock = lock

    def _holds(self) -> bool:
        try:
            ours = self._lock and os.fstat(self._lock.fileno())
            return bool(ours and os.path.samestat(ours, self._lock_path.stat()))
        except OSError:
            return False


def _checksum(path: Path) -> bytes:
    """A snapshot ends with it."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - snapshot.CHECKSUM_SIZE, 0))
        return file.read()


def _paced(pieces: Iterable[snapshot.Piece]) -> Iterator[snapshot.Piece]:
    """A reply may have to wait until the writing thread sleeps. So that works in short spells."""
    since = 0.0
    for piece in pieces:
        yield piece
        if time.monotonic() - since > SPELL:
            time.sleep(PAUSE)
            since = time.monotonic()
