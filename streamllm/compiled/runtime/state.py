"""`State`: a model's memory, shared by Python and the routines."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import numba
import numpy as np
from numba.core import types
from numpy.typing import DTypeLike

from streamllm.compiled.runtime.blocks import LaneArray
from streamllm.compiled.runtime.lanes import LANES
from streamllm.compiled.runtime.routine import Routine
from streamllm.compiled.runtime.state_type import METHODS, TYPE_TAG, StateType, register_method
from streamllm.compiled.runtime.views import ALIGNMENT


class State:
    """Named fields of fixed size, and `@routine` methods that work on them.

    A field is an int, a float, an array, a LaneArray or another State; its value at construction
    decides which. Numbers can be assigned to, from Python or a routine. Arrays are copied in, and
    from then on only written into. Making a State compiles nothing.
    """

    __slots__ = ("__dict__", "__weakref__", "address")  # compiled code reads the one true slot
    address: int
    _numba_type_: StateType

    def __init_subclass__(cls) -> None:
        for member in vars(cls).values():
            if isinstance(member, Routine) and member not in METHODS:
                register_method(member)

    def __init__(self, **fields: Any) -> None:
        kind = StateType(type(self), {name: type_of(value) for name, value in fields.items()})
        header = np.zeros(kind.n_words, np.int64)
        header[TYPE_TAG // header.itemsize] = hash(kind.name)
        vars(self).update(_numba_type_=kind, _numbers={}, _header=header)
        object.__setattr__(self, "address", header.ctypes.data)
        for name, value in fields.items():
            field, start = kind.fields[name], kind.offsets[name]
            if isinstance(field, StateType):
                vars(self)[name], header[start] = value, value.address
            elif isinstance(field, types.Array):
                vars(self)[name] = array = aligned_copy(value)
                description = array.ctypes.data, *array.shape[: field.ndim]
                header[start : start + len(description)] = description
            else:
                self._numbers[name] = header[start : start + 1].view(field.name)
                setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self._numbers:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        return self._numbers[name].item()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._numbers:
            self._numbers[name][0] = value
        elif value is not vars(self).get(name):  # `state.array += 1` assigns the same array
            raise AttributeError(f"{name} of {type(self).__name__} cannot be replaced")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_fields, (self.fields(),)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """A state with exactly these fields, whatever the subclass's constructor takes."""
        state = cls.__new__(cls)
        State.__init__(state, **fields)
        return state

    def fields(self) -> dict[str, Any]:
        """Every field by name. The arrays are not copies."""
        return {name: getattr(self, name) for name in self._numba_type_.fields}

    def clone(self) -> Self:
        """An equal state in memory of its own. It is not whole if another thread is writing."""
        fields = self.fields().items()
        return self.from_fields(
            {name: v.clone() if isinstance(v, State) else v for name, v in fields}
        )

    def freeze(self) -> None:
        """Make every field read-only to Python."""
        for value in (*self.fields().values(), *self._numbers.values()):
            if isinstance(value, State):
                value.freeze()
            elif isinstance(value, np.ndarray):
                value.flags.writeable = False

    def export(self) -> dict[str, Any]:
        """The fields as a snapshot holds them: a nested State becomes a dict."""
        return {
            name: v.export() if isinstance(v, State) else v for name, v in self.fields().items()
        }

    def restore(self, exported: Mapping[str, Any]) -> None:
        """Take the values of an `export` from outside, which must match in names, types and sizes.

        The caller checks the integers that routines use as sizes or indices.
        """
        if exported.keys() != self._numba_type_.fields.keys():
            raise ValueError(f"the fields are not those of a {type(self).__name__}")
        for name, ours in self.fields().items():
            if isinstance(ours, State):
                ours.restore(exported[name])
            else:
                require_like(name, exported[name], np.asarray(ours).dtype, np.shape(ours))
                np.copyto(self._numbers.get(name, ours), exported[name])


def require_like(name: str, value: Any, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Check a value from a snapshot before it goes into a field."""
    array = np.asarray(value)
    if array.dtype != dtype or array.shape != shape:
        found, rule = f"{array.dtype}{list(array.shape)}", f"{np.dtype(dtype)}{list(shape)}"
        raise ValueError(f"{name} is {found}, but must be {rule}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")


@cache
def array_type(dtype: np.dtype | None, ndim: int) -> Any:
    """Of Lanes where `dtype` is None. Numba takes 20 us to make one."""
    return types.Array(LANES if dtype is None else numba.from_dtype(dtype), ndim, "C")


def type_of(value: Any) -> Any:
    if isinstance(value, State):
        return value._numba_type_
    if isinstance(value, LaneArray):
        return array_type(None, value.ndim - 1)
    if isinstance(value, np.ndarray):
        return array_type(value.dtype, value.ndim)
    return types.int64 if isinstance(value, int | np.integer | np.bool_) else types.float64


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """Starts on a cache line. Copying also touches every page, so that no step faults one in."""
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = np.ndarray(array.shape, array.dtype, memory, start).view(type(array))
    copy[...] = array
    return copy
