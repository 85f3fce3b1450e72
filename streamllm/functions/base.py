"""What the function objects share: immutability, calling, and checks of their parts."""

from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.protocol import MAX_WIDTH, Floats, ModelState
from streamllm.compiled.runtime.blocks import LaneArray, to_blocks
from streamllm.errors import NotInitializedError, SampleError, SettingError
from streamllm.functions.calls import CallableModel
from streamllm.functions.labels import Labels
from streamllm.functions.sparse import apply_sparse, is_sparse

NOTES = ("input_names", "output_names", "origin")  # about the object, and no part of its value


class Function(CallableModel):
    """An immutable function of a sample, which threads may share.

    A sample may be sparse, as {index: value}; a batch as a list of those, or a SciPy sparse matrix.
    An empty one, made with no arrays, has `n_inputs` 0.
    """

    _parts: ClassVar[tuple[str, ...]]  # the attributes that its constructor takes
    _classes: Labels | None = None
    _open_ended = False  # whether a sparse sample may have indices beyond the inputs
    _sealed = False

    def __init__(self, state: ModelState) -> None:
        super().__init__(state)
        state.freeze()
        self._sealed = True

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """A classifier's labels, else None."""
        return None if self._classes is None else self._classes.values

    @property
    def number_of_classes(self) -> int:
        return len(self.labels or ())

    def predict(self, x: ArrayLike) -> tuple[Any, Any]:
        """A classifier's label and its score; for a batch, an array of each."""
        if self._classes is None:
            raise SettingError(
                f"this {type(self).__name__} has no labels to predict: call it for its value, or "
                "give the DecisionFunction labels=(negative, positive)"
            )
        return self._classes.decide(self.apply(x))

    def describe(self, y: Floats) -> dict[str, Any]:
        if self._classes is None:
            return {}
        label, score = self._classes.decide(y)
        return {"label": label, "score": score}

    def summary(self) -> dict[str, Any]:
        facts = super().summary()
        if hasattr(self, "basis_vectors"):
            parts = vars(self)
            facts |= {"kernel": repr(parts["kernel"]), "units": len(parts["basis_vectors"])}
        return facts | ({"classes": self.number_of_classes} if self.labels else {})

    def to_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parts}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{name: record[name] for name in cls._parts})

    def __setattr__(self, name: str, value: object) -> None:
        if self._sealed and name not in NOTES:
            self.__delattr__(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable: {name} cannot be changed")

    def _evaluate(
        self, read: entry.Entry, x: ArrayLike, out: Floats | None, shape: tuple[int, ...]
    ) -> Floats:
        if self.n_inputs and is_sparse(x):
            return apply_sparse(self, x, out, self._open_ended)
        if self.n_inputs:
            return super()._evaluate(read, x, out, shape)
        x = np.atleast_1d(checks.floats("x", x, SampleError))
        if not x.shape[-1]:
            raise SampleError(
                f"this {type(self).__name__} is empty and x has shape {x.shape}, but a sample "
                "needs at least one value: make the object with its arrays"
            )
        return self._for_width(x.shape[-1]).apply(x, out)

    def _for_width(self, n_inputs: int) -> "Function":
        """What an empty object is for samples of this width."""
        raise NotInitializedError(
            f"this {type(self).__name__} is empty and has no value: make it with its arrays"
        )


def frozen(name: str, values: ArrayLike, ndim: int) -> Floats:
    """A checked copy that cannot be made writable again. `()` is an empty matrix too."""
    array = checks.floats(name, values)
    array = array.reshape((0,) * ndim) if array.shape == (0,) else array
    array = checks.parameter(name, array, (None,) * ndim)
    if max(array.shape) > MAX_WIDTH or (len(array) and not array.size):
        raise SettingError(
            f"{name} has shape {array.shape}, but each length must be from 1 to {MAX_WIDTH}"
        )
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def require_equal(counts: Mapping[str, int]) -> None:
    """Each key says what was counted, as in "rows of weights"."""
    if len(set(counts.values())) > 1:
        found = " and ".join(f"{count} {what}" for what, count in counts.items())
        raise SettingError(f"there are {found}, but there must be equally many")


def blocks_of(rows: Floats) -> LaneArray:
    """`to_blocks`, with the last row again in the lanes that are left over."""
    return to_blocks(rows, rows[-1] if len(rows) else 0.0)
