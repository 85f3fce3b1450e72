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
    from streamllm.functions import kernels as kernels
    from streamllm.functions.decision import DecisionFunction as DecisionFunction
    from streamllm.functions.distance import DistanceFunction as DistanceFunction
    from streamllm.functions.multiclass import (
        MulticlassLinearDecisionFunction as MulticlassLinearDecisionFunction,
    )
    from streamllm.functions.normalized import NormalizedFunction as NormalizedFunction
    from streamllm.functions.normalized import VectorNormalizer as VectorNormalizer
    from streamllm.functions.online import KernelCentroid as KernelCentroid
    from streamllm.functions.online import KernelRLS as KernelRLS
    from streamllm.functions.platt import fit_platt as fit_platt
    from streamllm.functions.probabilistic import (
        ProbabilisticDecisionFunction as ProbabilisticDecisionFunction,
    )
    from streamllm.functions.probabilistic import ProbabilisticFunction as ProbabilisticFunction
    from streamllm.functions.projection import ProjectionFunction as ProjectionFunction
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
    "functions.decision": "DecisionFunction",
    "functions.distance": "DistanceFunction",
    "functions.multiclass": "MulticlassLinearDecisionFunction",
    "functions.normalized": "NormalizedFunction VectorNormalizer",
    "functions.online": "KernelCentroid KernelRLS",
    "functions.platt": "fit_platt",
    "functions.probabilistic": "ProbabilisticDecisionFunction ProbabilisticFunction",
    "functions.projection": "ProjectionFunction",
    "maps.adaptive": "AdaptiveLLM",
    "maps.llm": "LLM",
    "snapshot": "dumps load loads save",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
_SUBMODULES = {"compiled": "compiled", "interop": "interop", "kernels": "functions.kernels"}
__all__ = sorted([*_HOMES, "kernels"])

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"streamllm.{_SUBMODULES[name]}")
        if name not in _HOMES:
            raise AttributeError(f"module 'streamllm' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"streamllm.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
