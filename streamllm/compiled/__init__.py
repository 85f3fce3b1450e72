"""All per-sample arithmetic, as routines that neither allocate nor raise.

The names here are for use inside your own `@njit` function, with a model's `state`.
"""

from streamllm.compiled.loop import (
    apply,
    apply_sparse,
    copy_to,
    disturbance,
    jacobian,
    novelty,
    observe,
    std,
    step,
    train,
)
from streamllm.compiled.status import Status

__all__ = [
    "Status",
    "apply",
    "apply_sparse",
    "copy_to",
    "disturbance",
    "jacobian",
    "novelty",
    "observe",
    "std",
    "step",
    "train",
]
