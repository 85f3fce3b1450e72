"""Models from and to other libraries. Importing this loads none of them."""

from importlib import import_module
from typing import Any

from streamllm.interop.c import CFunctions
from streamllm.interop.dlib_encoding import DlibError
from streamllm.interop.dlib_files import read_dlib, write_dlib
from streamllm.interop.sklearn_import import from_sklearn

__all__ = ["CFunctions", "DlibError", "from_sklearn", "read_dlib", "write_dlib"]

# These derive from their library's classes, so they are imported on first use.
_ADAPTERS = {"RiverRegressor": "river_regressor", "SklearnRegressor": "sklearn_regressor"}


def __getattr__(name: str) -> Any:
    if name not in _ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ADAPTERS[name]}"), name)
