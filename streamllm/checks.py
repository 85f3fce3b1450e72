"""Users' arguments as the routines need them, or an error that says what is wrong."""

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from streamllm.compiled.protocol import Floats
from streamllm.compiled.status import LARGEST
from streamllm.errors import SampleError, SettingError


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingError(f"{name} is {value!r}, but must be a whole number from {low} to {high}")
    return int(value)


def number(name: str, value: object, low: float = -LARGEST, high: float = LARGEST) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise SettingError(f"{name} is {value!r}, but must be a number from {low:g} to {high:g}")
    return float(value)


def one_of(name: str, value: object, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{name} is {value!r}, but must be {' or '.join(map(repr, choices))}")
    return value


def floats(name: str, values: ArrayLike, error: type[Exception] = SettingError) -> Floats:
    """Real numbers as contiguous float64. Text and None, which NumPy would convert, are refused."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise error(f"{name} has rows of different lengths") from None
    if np.ma.is_masked(values):
        raise error(f"{name} has masked values, but must have a number in every place")
    if array.dtype == object and all(isinstance(value, Real) for value in array.flat):
        with suppress(OverflowError):  # a row of a mixed table, or an integer beyond 64 bits
            array = array.astype(np.float64)
    if array.dtype.kind not in "fiub":
        raise error(f"{name} is {reprlib.repr(values)}, but must hold only real numbers")
    return np.array(array, np.float64, order="C", copy=None if array.flags.aligned else True)


def require_finite(
    name: str,
    values: Floats,
    error: type[Exception] = SettingError,
    columns: Sequence[str] | None = None,
) -> None:
    """Name the first value that is not finite or is beyond 1e100, and its place."""
    bad = ~(np.abs(values) <= LARGEST)
    if bad.any():
        place = np.unravel_index(bad.argmax(), values.shape)
        index = f"[{', '.join(map(str, place))}]" if place else ""
        column = f" ({columns[int(place[-1])]})" if columns else ""
        raise error(
            f"{name}{index}{column} is {values[place]}, but must be finite and within +-{LARGEST:g}"
        )


def require_bounded(record: Mapping[str, object], limits: Mapping[str, float]) -> None:
    """Every float of a record, at any depth, is within +-1e100 or the limit for its name.

    A limit lies above what accepted samples can give, and below what overflows a prediction.
    """
    for name, value in record.items():
        if isinstance(value, Mapping):
            require_bounded(value, limits)
        elif isinstance(value, float | np.ndarray):
            size, limit = np.abs(value).max(initial=0), limits.get(name, LARGEST)
            if not float(size) <= limit:
                raise ValueError(f"{name} reaches {size:g}, but must be within +-{limit:g}")


def parameter(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> Floats:
    """A finite array of `shape`, where None stands for any length."""
    array = floats(name, values)
    pairs = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(rule not in (None, length) for length, rule in pairs):
        rule = str(shape).replace("None", "n", 1).replace("None", "m")
        raise SettingError(f"{name} has shape {array.shape}, but must have shape {rule}")
    require_finite(name, array)
    return array


def samples(name: str, values: ArrayLike, width: int) -> Floats:
    """One sample, shape (width,), or a batch, shape (n, width). A scalar is a sample of width 1."""
    array = floats(name, values, SampleError)
    array = array.reshape(1) if array.ndim == 0 else array
    if array.ndim > 2 or array.shape[-1] != width:
        hint = f"; for a batch, pass {name}[:, None]" if width == array.ndim == 1 else ""
        raise SampleError(
            f"{name} has shape {array.shape}, but this model takes ({width},) or (n, {width}){hint}"
        )
    return array


def labels(values: ArrayLike, x: Floats, width: int) -> Floats:
    """One label for each sample in `x`. A batch of single values may be 1-D."""
    y = floats("y", values, SampleError)
    y = y[..., None] if width == 1 and y.ndim == x.ndim - 1 else y
    expected = (*x.shape[:-1], width)
    y = y.reshape(expected) if width == 0 and y.shape == (0,) else y
    if y.size and not width:
        raise SampleError(f"y has shape {y.shape}, but this model learns without labels: omit y")
    if y.shape != expected:
        raise SampleError(f"y has shape {y.shape}, but x of shape {x.shape} needs {expected}")
    return y


def require_out(out: object, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.kind != "f" or not out.flags.writeable:
        raise SampleError(f"out is {reprlib.repr(out)}, but must be a writable array of floats")
    if out.shape != shape:
        raise SampleError(f"out has shape {out.shape}, but the result has shape {shape}")
