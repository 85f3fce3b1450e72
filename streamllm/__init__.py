"""Local Linear Maps and kernel functions that learn inside real-time control loops."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamllm.compiled.protocol import Train as Train
    from streamllm.compiled.status import Status as Status
    from streamllm.errors import NotInitializedError as NotInitializedError
    from streamllm.errors import SampleError as SampleError
    from streamllm.errors import SettingError as SettingError
    from streamllm.errors import SnapshotError as SnapshotError
    from streamllm.errors import StreamllmError as StreamllmError
    from streamllm.maps.adaptive import AdaptiveLLM as AdaptiveLLM
    from streamllm.maps.llm import LLM as LLM
    from streamllm.snapshot import dumps as dumps
    from streamllm.snapshot import load as load
    from streamllm.snapshot import loads as loads
    from streamllm.snapshot import save as save

# Each name is imported on first use, so that `streamllm --help` does not wait for Numba.
_MODULES = {
    "compiled.protocol": "Train",
    "compiled.status": "Status",
    "errors": "NotInitializedError SampleError SettingError SnapshotError StreamllmError",
    "maps.adaptive": "AdaptiveLLM",
    "maps.llm": "LLM",
    "snapshot": "dumps load loads save",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "compiled":
            return import_module("streamllm.compiled")
        if name not in _HOMES:
            raise AttributeError(f"module 'streamllm' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"streamllm.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
