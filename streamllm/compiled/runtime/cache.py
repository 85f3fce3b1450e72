"""Machine code on disk, one file per routine and signature.

Numba's own cache watches only a function's own file, fails without a writable folder or on an
emptied file, and shares an index between processes. Here a file's name covers everything that
its content depends on, a checksum guards it, and a cache that cannot be used is only a miss.
"""

import contextlib
import hashlib
import os
import sys
import uuid
import zlib
from pathlib import Path

import llvmlite
import numba
from numba.core import config

SOURCES = Path(__file__).parents[1]
PACKAGE = "streamllm.compiled"


def digest(*parts: object) -> str:
    """A short name for `parts` that is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# A routine embeds those it calls, so an edit to any of them outdates all.
VERSION = digest(
    [hashlib.sha256(path.read_bytes()).digest() for path in sorted(SOURCES.rglob("*.py"))],
    sys.implementation.cache_tag,
    numba.__version__,
    llvmlite.__version__,
    config.BOUNDSCHECK,
    config.OPT,
)


def folders() -> list[Path]:
    """Where machine code is kept. All are read, and the first writable one is written."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "streamllm", VERSION)]
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "streamllm")
    return [root / VERSION for root in (SOURCES / "__pycache__", user) if root.is_absolute()]


def checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4)


def covers(name: str) -> bool:
    """Whether VERSION and this full name pin down a definition. It does not for a user's."""
    return name.startswith(PACKAGE) and "<" not in name


def read(key: str) -> bytes | None:
    for folder in folders():
        with contextlib.suppress(OSError):
            data = (folder / key).read_bytes()
            if data[:4] == checksum(data[4:]):
                return data[4:]
    return None


def write(key: str, payload: bytes) -> None:
    for folder in folders():
        temporary = folder / f"{key}.{uuid.uuid4().hex}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(checksum(payload) + payload)
            temporary.replace(folder / key)
            return
        except OSError:
            with contextlib.suppress(OSError):
                temporary.unlink()
