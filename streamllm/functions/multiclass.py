"""`MulticlassLinearDecisionFunction`: one plane for each class."""

import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.functions.objects import MulticlassState
from streamllm.compiled.protocol import Floats
from streamllm.errors import SampleError, SettingError
from streamllm.functions.base import Function, blocks_of, frozen, require_equal
from streamllm.functions.labels import Labels
from streamllm.model import deliver, new_result

DENSE_VALUES = 2**18  # of a sparse batch are written out at a time


class MulticlassLinearDecisionFunction(Function):
    """f(x) = labels[argmax(weights @ x - b)], the first on a tie.

    `weights` has shape (classes, inputs). `apply` gives the winner's index and its score.
    A sample may be sparse, as {index: value}; a batch as a list of those, or a SciPy sparse matrix.
    """

    _parts = ("weights", "b", "labels")

    def __init__(
        self, weights: ArrayLike = (), b: ArrayLike = (), labels: Iterable[Any] = ()
    ) -> None:
        self.weights, self.b = frozen("weights", weights, 2), frozen("b", b, 1)
        self._classes = classes = Labels(labels)
        n_classes, n_inputs = self.weights.shape
        counts = {"rows of weights": n_classes, "values of b": len(self.b)}
        require_equal(counts | {"labels": len(classes.values)})
        if n_inputs and not n_classes:
            raise SettingError("weights has no rows, but must have one for each class")
        self._choices = classes.array
        parts = {"weights": self.weights, "b": self.b, "index": np.arange(float(n_classes))}
        blocks = {name: blocks_of(part) for name, part in parts.items()}
        super().__init__(MulticlassState(n_inputs=n_inputs, n_outputs=2, **blocks))

    def _evaluate(
        self, read: entry.Entry, x: Any, out: Floats | None, shape: tuple[int, ...]
    ) -> Floats:
        if isinstance(x, Mapping):
            x = self._dense(x)
        elif hasattr(x, "tocsr") and x.ndim == 1:
            x = x.toarray()
        elif hasattr(x, "tocsr"):
            return self._in_parts(x.tocsr(), x.shape[0], lambda rows: rows.toarray(), out)
        elif isinstance(x, list | tuple) and x and all(isinstance(row, Mapping) for row in x):
            return self._in_parts(x, len(x), lambda rows: [*map(self._dense, rows)], out)
        return super()._evaluate(read, x, out, shape)

    def _in_parts(self, batch: Any, n_rows: int, dense: Any, out: Floats | None) -> Floats:
        result = new_result(np.empty((n_rows, 0)), (self.n_outputs,), out)
        size = DENSE_VALUES // max(self.n_inputs, 1)
        for start in range(0, n_rows, size):
            try:
                self.apply(dense(batch[start : start + size]), result[start : start + size])
            except SampleError as error:
                raise SampleError(f"in the rows from {start} on, {error}") from None
        return deliver(result, out)

    def _dense(self, sample: Mapping[Any, Any]) -> Floats:
        """As in dlib, an index beyond the weights is a feature never seen, and has weight 0."""
        x = np.zeros(self.n_inputs)
        values = checks.floats("x", list(sample.values()), SampleError)
        for index, value in zip(sample, values, strict=True):
            if not isinstance(index, Integral) or int(index) < 0 or value.ndim:
                raise SampleError(
                    f"x has the item {reprlib.repr(index)}: {value}, but a sparse sample maps "
                    "whole numbers from 0 to numbers"
                )
            checks.require_finite(f"x[{index}]", value, SampleError)
            if int(index) < len(x):
                x[int(index)] = value
        return x
