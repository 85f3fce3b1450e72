"""Machine code on disk, one file per routine and signature.

Numba's own cache watches only a function's own file, fails without a writable folder or on an
emptied file, and shares an index between processes. Here a file's name covers everything that
its content depends on, a checksum guards it, and a cache that cannot be used is only a miss.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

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


class DiskCache(NullCache):
    """The cache of one routine, in the form that Numba's dispatcher calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"

    def paths(self, signature: Any, context: Any) -> list[Path]:
        """No path for code that a user wrote part of: VERSION does not cover their source."""
        arguments, _ = sigutils.normalize_signature(signature)
        if not self.name.startswith(PACKAGE):
            return []
        if not all(getattr(argument, "cacheable", True) for argument in arguments):
            return []
        key = digest(self.name, [str(a) for a in arguments], context.codegen().magic_tuple())
        return [folder / f"{self.name.rpartition('.')[2]}-{key}" for folder in folders()]

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        for path in self.paths(signature, context):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                if data[4:] and data[:4] == checksum(data[4:]):
                    return CompileResult._rebuild(context, *pickle.loads(data[4:]))
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        if result.library.has_dynamic_globals:
            return
        for path in self.paths(signature, result.target_context):
            payload = serialize.dumps(result._reduce())
            temporary = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary.write_bytes(checksum(payload) + payload)
                temporary.replace(path)
                return
            except OSError:
                with contextlib.suppress(OSError):
                    temporary.unlink()
