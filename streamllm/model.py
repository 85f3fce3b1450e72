"""The protocol of every model: all that the node, replay and snapshots know of one."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.protocol import ALL, MAX_WIDTH, Floats, LearnerState, ModelState
from streamllm.compiled.status import NOT_INITIALIZED
from streamllm.errors import NotInitializedError, SampleError, SettingError

Names = tuple[str, ...] | None
NOTED = "input_names", "output_names", "origin"  # A model has these beside its state.


class Model:
    """A function of `n_inputs` numbers with `n_outputs` values, compiled by its constructor.

    Each method first offers its arguments to the compiled code as they are. Only when that
    declines does Python convert them, or find the words for what is wrong.
    """

    input_names: Names = None
    output_names: Names = None
    origin: str | None = None  # what the node noted about the file that this model grew from

    def __init__(self, state: ModelState) -> None:
        self.n_inputs = checks.whole_number("n_inputs", state.n_inputs, 0, MAX_WIDTH)
        self.n_outputs = checks.whole_number("n_outputs", state.n_outputs, 0, MAX_WIDTH)
        self.state = state
        self._predict = entry.reading(state, "predict")

    def apply(self, x: ArrayLike, out: Floats | None = None) -> Floats:
        """f(x) for one sample, or for each row of a batch. Changes nothing but `out`."""
        result = np.empty(self.n_outputs) if out is None else out
        if self._predict(self.state, x, result):
            return self._evaluate(self._predict, x, out, (self.n_outputs,))
        return result

    def describe(self, y: Floats) -> dict[str, Any]:
        """What a prediction `y` means, as further fields of the node's message."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The model's kind and sizes, in plain values."""
        return {"type": type(self).__name__, "inputs": self.n_inputs, "outputs": self.n_outputs}

    def bind_names(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> None:
        """Record which signals the model is used with. It then refuses any others."""
        self.input_names, self.output_names = (
            agreed_names("input", inputs, self.input_names, self.n_inputs),
            agreed_names("output", outputs, self.output_names, self.n_outputs),
        )

    def to_record(self) -> dict[str, Any]:
        """The whole state for a snapshot: plain values, arrays, and other things with records.

        It reads only `state` and attributes that never change, and need not copy the arrays.
        """
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `to_record`. It trusts nothing, and shares no memory with the record."""
        raise NotImplementedError

    def _detached(self) -> Self:
        """The model as it is at one moment, which no other thread changes."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        noted = {name: getattr(self, name) for name in NOTED}
        return type(self).from_record, (self._detached().to_record(),), noted

    def __repr__(self) -> str:
        facts = (f"{name}={value!r}" for name, value in self.summary().items() if name != "type")
        return f"{type(self).__name__}({', '.join(facts)})"

    def _evaluate(
        self, read: entry.Entry, x: ArrayLike, out: Floats | None, shape: tuple[int, ...]
    ) -> Floats:
        """Run a reading entry point on arguments of any kind; `shape` is that of one result."""
        x = checks.samples("x", x, self.n_inputs)
        result = new_result(x, shape, out)
        if status := read(self.state, x, result):
            self._refuse(status, x)
        return deliver(result, out)

    def _refuse(self, status: int, x: Floats, y: Floats | None = None) -> None:
        if status == NOT_INITIALIZED:
            raise NotInitializedError(
                "this LLM has no units yet: call init_uniform, init_centers, init_kmeans or fit"
            )
        checks.require_finite("x", x, SampleError, self.input_names)
        if y is not None:
            checks.require_finite("y", y, SampleError, self.output_names)
        raise SampleError("the sample was changed by another thread while it was being read")


class Learner(Model):
    """A model that learns one sample at a time. One thread trains it."""

    state: LearnerState
    rates: ClassVar[tuple[str, ...]] = ()  # the attributes that may be changed while it runs

    def __init__(self, state: LearnerState) -> None:
        super().__init__(state)
        self.n_labels = state.n_labels
        # `copy_to` sets these, which would allocate if the instance did not have them yet.
        vars(self).update({name: getattr(self, name) for name in NOTED})
        self._learn, self._copy_to = entry.learning(state), entry.copying(state)

    @property
    def n_units(self) -> int:
        """The number of units, or basis vectors, in use."""
        return self.state.n_units

    def train(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn one sample, or the rows of a batch in order. One bad row refuses them all."""
        if self._learn(self.state, x, y, None, entry.TRAIN_ONLY, ALL):
            self._run(x, y, None, entry.TRAIN_ONLY)

    def step(self, x: ArrayLike, y: ArrayLike, out: Floats | None = None) -> Floats:
        """`apply`, then `train`. Returns what `apply` gave."""
        result = np.empty(self.n_outputs) if out is None else out
        if self._learn(self.state, x, y, result, 0, ALL):
            return self._run(x, y, out, 0)
        return result

    def replay(self, X: ArrayLike, Y: ArrayLike, delay: int = 0) -> Floats:
        """For each t, predict row t and then learn row t - delay. Returns the predictions."""
        return self._run(X, Y, None, checks.whole_number("delay", delay, 0, sys.maxsize))

    def error(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """y - f(x)"""
        x = checks.samples("x", x, self.n_inputs)
        y = checks.labels(y, x, self.n_outputs)
        checks.require_finite("y", y, SampleError, self.output_names)
        return y - self.apply(x)

    def copy_to(self, other: Self) -> None:
        """Make `other`, of the same type and sizes, equal to this model. Nothing is allocated.

        Another thread may be training this one: the copy is the model between two of its steps.
        """
        if not isinstance(other, Learner) or self._copy_to(self.state, other.state.address):
            raise SettingError(
                f"other is {other!r}, but must have the type, sizes and any kernel of {self!r}: "
                "make it with copy.deepcopy"
            )
        other.input_names, other.output_names = self.input_names, self.output_names
        other.origin = self.origin

    def summary(self) -> dict[str, Any]:
        rates = {name: getattr(self, name) for name in self.rates}
        return {**super().summary(), "units": self.n_units, **rates}

    def _detached(self) -> Self:
        twin, state = object.__new__(type(self)), self.state
        vars(twin).update(vars(self), state=state.clone())
        self._copy_to(state, twin.state.address)
        return twin

    def _run(
        self, x: ArrayLike, y: ArrayLike, out: Floats | None, delay: int, flags: int = ALL
    ) -> Floats:
        """Run the learning entry point on arguments of any kind."""
        x = checks.samples("x", x, self.n_inputs)
        y = checks.labels(y, x, self.n_labels)
        result = new_result(x, (0 if delay == entry.TRAIN_ONLY else self.n_outputs,), out)
        if status := self._learn(self.state, x, y, result, delay, flags):
            self._refuse(status, x, y)
        return deliver(result, out)


def new_result(x: Floats, shape: tuple[int, ...], out: Floats | None) -> Floats:
    """A fresh array for the results, since `out` may be strided, float32, or part of `x`."""
    result = np.empty(x.shape[:-1] + shape)
    if out is not None:
        checks.require_out(out, result.shape)
    return result


def deliver(result: Floats, out: Floats | None) -> Floats:
    if out is None:
        return result
    out[...] = result
    return out


def agreed_names(side: str, given: Sequence[str] | None, known: Names, width: int) -> Names:
    if given is None:
        return known
    if isinstance(given, str) or not all(isinstance(name, str) for name in given):
        raise SettingError(f"the {side} names are {given!r}, but must be a list of strings")
    if len(given) != width:
        raise SettingError(f"{len(given)} {side}s are named, but the model has {width}")
    for index, (ours, theirs) in enumerate(zip(known or (), given, strict=False)):
        if ours != theirs:
            raise SettingError(
                f"{side} {index} is {theirs!r}, but the model learned it as {ours!r}: "
                "select the same signals in the same order, or start a new model"
            )
    return tuple(map(str, given))
