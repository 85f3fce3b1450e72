"""A model as C function pointers, for C code in the same process."""

import ctypes
from collections.abc import Callable
from typing import Any

from streamllm.compiled import c_entry
from streamllm.compiled.runtime.foreign import c_address
from streamllm.maps.adaptive import AdaptiveLLM
from streamllm.model import Learner, Model

VECTOR = ctypes.c_void_p, ctypes.c_size_t


class CFunctions:
    """ctypes pointers to a model's routines, which need no GIL and return a Status:

        int apply(void *state, const double *x, size_t n_x, double *out, size_t n_out);
        int train(void *state, const double *x, size_t n_x, const double *y, size_t n_y);
        int step(void *state, const double *x, size_t n_x, const double *y, size_t n_y,
                 double *out, size_t n_out);
        int copy_to(void *state, void *other_state);
        int disturbance(void *state, double *out, size_t n_out);
        int observe(void *state, const double *x, size_t n_x, const double *y, size_t n_y);

    All but `apply` are None unless the model learns, and the last two unless it is an
    AdaptiveLLM. `state` is valid while this object lives.
    """

    def __init__(self, model: Model) -> None:
        self._state, learns = model.state, isinstance(model, Learner)
        self.state = ctypes.c_void_p(model.state.address)
        self.apply = self._pointer(c_entry.apply, *VECTOR * 2)
        self.train = self._pointer(c_entry.train, *VECTOR * 2) if learns else None
        self.step = self._pointer(c_entry.step, *VECTOR * 3) if learns else None
        self.copy_to = self._pointer(c_entry.copy_to, ctypes.c_void_p) if learns else None
        observes = isinstance(model, AdaptiveLLM)
        self.disturbance = self._pointer(c_entry.disturbance, *VECTOR) if observes else None
        self.observe = self._pointer(c_entry.observe, *VECTOR * 2) if observes else None

    def _pointer(self, function: Callable[..., int], *arguments: Any) -> Any:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *arguments)
        return prototype(c_address(function, self._state._numba_type_))
