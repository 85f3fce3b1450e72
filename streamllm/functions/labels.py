"""How a classifier's numbers become its labels."""

import operator
import reprlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.errors import SettingError


class Labels:
    """y = (index, score) picks a label. With a threshold, y = (score,) picks the second beyond it.

    beyond: `operator.gt`, or `operator.lt` for a score that falls towards the second label.
    """

    def __init__(
        self, labels: Iterable[Any], threshold: float | None = None, beyond: Any = operator.gt
    ) -> None:
        if isinstance(labels, set | frozenset) or not isinstance(labels, Iterable):
            raise SettingError(f"labels is {reprlib.repr(labels)}, but must be a list, in order")
        self.values, self.threshold, self.beyond = tuple(map(plain, labels)), threshold, beyond
        if threshold is not None and len(self.values) != 2:
            raise SettingError(
                f"there are {len(self.values)} labels, but there must be two: (negative, positive)"
            )
        alike = set(map(type, self.values)) in ({bool}, {int}, {float}, {str})
        self.array = np.fromiter(self.values, object)
        if alike and repr(np.array(self.values).tolist()) == repr(list(self.values)):
            self.array = np.array(self.values)

    def decide(self, y: Floats) -> tuple[Any, Any]:
        """The label and score for one result, or arrays of them for rows of results."""
        if y.ndim == 1:
            first = y.item(0)
            index = int(first) if self.threshold is None else self.beyond(first, self.threshold)
            return self.values[index], y.item(-1)
        indices = y[:, 0] if self.threshold is None else self.beyond(y[:, 0], self.threshold)
        return self.array[indices.astype(np.intp)], y[:, -1].copy()


def plain(label: Any) -> Any:
    """A label in the immutable form in which it comes back from a snapshot."""
    if isinstance(label, np.generic):
        return label.item()
    if type(label) in (list, tuple):
        return tuple(map(plain, label))
    if not isinstance(label, Hashable):
        raise SettingError(
            f"a label is {reprlib.repr(label)}, but must be immutable, like a number or a string"
        )
    return label
