"""Sparse samples from Python, which are written out as dense rows."""

import reprlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from streamllm import checks
from streamllm.compiled.protocol import Floats
from streamllm.errors import SampleError
from streamllm.model import Model, deliver, new_result

DENSE_VALUES = 2**18  # of a batch are written out at a time


def is_sparse(x: Any) -> bool:
    """Whether it is {index: value}, a list of those, or a SciPy sparse matrix."""
    if isinstance(x, list | tuple):
        return bool(x) and all(isinstance(row, Mapping) for row in x)
    return isinstance(x, Mapping) or hasattr(x, "tocsr")


def apply_sparse(model: Model, x: Any, out: Floats | None, open_ended: bool) -> Floats:
    """open_ended: a dict's index beyond the inputs is a feature never seen, with weight 0."""
    if isinstance(x, Mapping):
        return model.apply(dense(x, model.n_inputs, open_ended), out)
    is_matrix = hasattr(x, "tocsr")
    if is_matrix and x.ndim == 1:
        return model.apply(x.toarray(), out)
    batch, n_rows = (x.tocsr(), x.shape[0]) if is_matrix else (x, len(x))
    result = new_result(np.empty((n_rows, 0)), (model.n_outputs,), out)
    size = DENSE_VALUES // model.n_inputs
    for start in range(0, n_rows, size):
        part = batch[start : start + size]
        try:
            rows = (
                part.toarray()
                if is_matrix
                else [dense(r, model.n_inputs, open_ended) for r in part]
            )
            model.apply(rows, result[start : start + size])
        except SampleError as error:
            raise SampleError(f"in the rows from {start} on, {error}") from None
    return deliver(result, out)


def dense(sample: Mapping[Any, Any], width: int, open_ended: bool) -> Floats:
    x = np.zeros(width)
    values = checks.floats("x", list(sample.values()), SampleError)
    for index, value in zip(sample, values, strict=True):
        known = (
            isinstance(index, Integral) and int(index) >= 0 and (open_ended or int(index) < width)
        )
        if not known or value.ndim:
            last = "" if open_ended else f" to {width - 1}"
            raise SampleError(
                f"x has the item {reprlib.repr(index)}: {value}, but a sparse sample maps "
                f"whole numbers from 0{last} to numbers"
            )
        checks.require_finite(f"x[{index}]", value, SampleError)
        if index < width:
            x[int(index)] = value
    return x
