"""What `LLM` and `AdaptiveLLM` share."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.protocol import Floats, LearnerState
from streamllm.errors import SettingError
from streamllm.model import Learner

# A step's scratch space is on the stack, and grows with each of these.
MAX_INPUTS, MAX_OUTPUTS, MAX_UNITS = 512, 256, 16_384
MAX_BYTES = 2**31


def check_widths(n_inputs: object, n_outputs: object) -> tuple[int, int]:
    return (
        checks.whole_number("n_inputs", n_inputs, 1, MAX_INPUTS),
        checks.whole_number("n_outputs", n_outputs, 1, MAX_OUTPUTS),
    )


def check_capacity(name: str, n_units: object, floats_per_unit: int) -> int:
    count = checks.whole_number(name, n_units, 1, MAX_UNITS)
    if (size := 8 * count * floats_per_unit) > MAX_BYTES:
        raise SettingError(
            f"{name} is {count}, which needs {size / 2**30:.1f} GiB, but a model may hold "
            f"{MAX_BYTES / 2**30:g} GiB: use fewer units or inputs"
        )
    return count


class Rate:
    """An attribute from 0 to 1, kept in the state's field of the same name."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Learner | None, owner: type) -> Any:
        return self if model is None else getattr(model.state, self.name)

    def __set__(self, model: Learner, value: float) -> None:
        setattr(model.state, self.name, checks.number(self.name, value, 0.0, 1.0))


class Unit:
    """One local linear model, offset + slope @ (x - center), as it is at each access.

    The arrays are read-only copies, in the units of the data.
    """

    def __init__(self, model: Any, index: int) -> None:
        self.model, self.index = model, index

    def _read(self, part: str) -> Floats:
        values = np.array(self.model._unit_part(self.index, part))
        values.flags.writeable = False
        return values

    @property
    def center(self) -> Floats:
        """Shape (inputs,)."""
        return self._read("center")

    @property
    def offset(self) -> Floats:
        """Shape (outputs,)."""
        return self._read("offset")

    @property
    def slope(self) -> Floats:
        """Shape (outputs, inputs)."""
        return self._read("slope")

    @property
    def variance(self) -> Floats:
        """The squared width of the gate along each input. Shape (inputs,)."""
        return self._read("variance")

    def __repr__(self) -> str:
        lines = [f"unit {self.index}"]
        for part in ("center", "variance", "offset", "slope"):
            label = f"  {part:9}"
            lines.append(label + np.array2string(getattr(self, part), precision=4, prefix=label))
        return "\n".join(lines)


UnitT = TypeVar("UnitT", bound=Unit)


class Units(Sequence[UnitT], Generic[UnitT]):
    """A model's units, which print as a listing."""

    def __init__(self, model: Learner, kind: type[UnitT]) -> None:
        self.model, self.kind = model, kind

    def __len__(self) -> int:
        return self.model.n_units

    @overload
    def __getitem__(self, index: int) -> UnitT: ...
    @overload
    def __getitem__(self, index: slice) -> list[UnitT]: ...
    def __getitem__(self, index: int | slice) -> UnitT | list[UnitT]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no unit {index}: the model has {len(self)}")
        return self.kind(self.model, index % len(self))

    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "no units"


class LocalLinearMap(Learner):
    """A learner made of gated local linear units. Its state also has a `jacobian` method."""

    def __init__(self, state: LearnerState) -> None:
        super().__init__(state)
        self._jacobian = entry.reading(state, "jacobian", entry.per_output_and_input)

    @property
    def units(self) -> Units[Any]:
        return Units(self, Unit)

    def jacobian(self, x: ArrayLike, out: Floats | None = None) -> Floats:
        """The exact derivative of `apply`, shape (outputs, inputs), for a sample or each row."""
        result = np.empty((self.n_outputs, self.n_inputs)) if out is None else out
        if self._jacobian(self.state, x, result):
            return self._evaluate(self._jacobian, x, out, (self.n_outputs, self.n_inputs))
        return result

    def _unit_part(self, index: int, part: str) -> Floats:
        """A unit's "center", "offset", "slope" or "variance"."""
        raise NotImplementedError
