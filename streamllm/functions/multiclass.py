"""`MulticlassLinearDecisionFunction`: one plane for each class."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamllm.compiled.functions.objects import MulticlassState
from streamllm.errors import SettingError
from streamllm.functions.base import Function, blocks_of, frozen, require_equal
from streamllm.functions.labels import Labels


class MulticlassLinearDecisionFunction(Function):
    """f(x) = labels[argmax(weights @ x - b)], the first on a tie.

    `weights` has shape (classes, inputs). `apply` gives the winner's index and its score.
    As in dlib, a sparse sample's index beyond the weights counts as 0.
    """

    _parts = ("weights", "b", "labels")
    _open_ended = True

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
