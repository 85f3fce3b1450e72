"""Function objects from and to the files of dlib's `serialize`."""

import math
import os
import reprlib
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from streamllm.errors import SettingError
from streamllm.files import Location, write_atomically
from streamllm.functions.base import Function
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.labels import Labels
from streamllm.functions.probabilistic import ProbabilisticFunction
from streamllm.interop.dlib_encoding import DIGITS, DlibError, Reader, Writer
from streamllm.interop.dlib_types import LAYOUTS, NORMALIZER, RANGES, CppType, names_of

MAX_BYTES = 2**30
PICKLE = b"\x80"  # starts every pickle, and no dlib file
BINARY = {"decision_function", "probabilistic_decision_function", "probabilistic_function"}
READ_AS: WeakKeyDictionary[Function, CppType] = WeakKeyDictionary()


def read_dlib(path: Location, cpp_type: str, labels: Iterable[Any] | None = None) -> Any:
    """The function object in a file that dlib serialized.

    cpp_type: as in C++, such as "normalized_function<decision_function<radial_basis_kernel>>".
        The sample type may be left out.
    labels: (negative, positive) of a binary classifier, which files do not hold. The default is
        dlib's (-1, 1). For a decision function that is a regression, pass ().
    """
    kind = CppType.parse(cpp_type)
    pair = Labels((-1, 1) if labels is None else labels).values
    if pair and labels is not None and BINARY.isdisjoint(kind.names):
        raise DlibError(f"labels are given, but {cpp_type} holds no binary classifier")
    if len(pair) not in (0, 2):
        raise DlibError(f"there are {len(pair)} labels, but there must be two, or () for none")
    if os.path.getsize(path) > MAX_BYTES:
        raise DlibError(f"{os.fspath(path)} is larger than 1 GiB, the most that is read")
    reader = Reader(Path(path).read_bytes(), kind.scalar)
    if reader.data.startswith(PICKLE):
        raise DlibError(
            f"{os.fspath(path)} is a pickle, not a dlib file. With dlib's Python package, "
            "write the bytes of function.__getstate__()[0] to a file"
        )
    try:
        parts = read_parts(reader, kind)
        if reader.remaining:
            raise DlibError(f"{reader.remaining} bytes are left over after the object")
        function = build(parts, pair or None)
    except (DlibError, SettingError) as error:
        raise DlibError(
            f"{os.fspath(path)} cannot be read as {cpp_type}: {error}. "
            "Check the type against the program that wrote the file"
        ) from None
    READ_AS[function] = replace(kind, scalar=reader.scalar)
    return function


def write_dlib(function: Function, path: Location, cpp_type: str | None = None) -> str:
    """Write a file for dlib's `deserialize`. Returns the C++ type to read it as.

    cpp_type: to choose float samples, or the labels' type. By default an object from `read_dlib`
        is written as it was read, and any other in doubles.
    """
    names = names_of(function)
    if ("probabilistic_function", "normalized_function") in pairwise(names):
        raise DlibError(
            "dlib's probabilistic_function cannot hold a normalized_function: "
            "put the NormalizedFunction outside the ProbabilisticFunction"
        )
    if cpp_type is None:
        kind = READ_AS.get(function) or CppType(names, label=label_type(function))
    else:
        kind = CppType.parse(cpp_type)
    if tuple(name.removeprefix("sparse_") for name in kind.names) != names:
        raise DlibError(f"the type is {cpp_type}, but this object is a {CppType(names)}")
    writer = Writer(kind.scalar or "double")
    write_parts(writer, kind, function)
    write_atomically(path, bytes(writer.data))
    return str(kind)


Parts = tuple[Any, dict[str, Any]]  # a class and its arguments, which may be Parts again


def read_parts(reader: Reader, kind: CppType) -> Parts:
    """Nothing is made, and so nothing compiled, until the whole file has proved sound."""
    layout, parts = LAYOUTS[kind.names[0]], dict[str, Any]()
    for name, form in layout.parts.items():
        if form in ("inner", NORMALIZER):
            parts[name] = read_parts(reader, kind.inner if form == "inner" else CppType((form,)))
        elif form == "labels":
            parts[name] = [read_label(reader, kind.label) for _ in range(reader.count(2))]
        elif form != "unused":
            parts[name] = getattr(reader, form)()
        elif reader.shape(column=False) != (0, 0):
            raise DlibError("it holds a vector_normalizer_pca, which is not supported")
    return layout.kind, parts


def build(parts: Parts, labels: Iterable[Any] | None) -> Any:
    kind, arguments = parts
    arguments = {n: build(a, labels) if isinstance(a, tuple) else a for n, a in arguments.items()}
    is_binary = issubclass(kind, DecisionFunction | ProbabilisticFunction)
    return kind(**arguments, labels=labels) if is_binary else kind(**arguments)


def write_parts(writer: Writer, kind: CppType, thing: Any) -> None:
    if getattr(thing, "like_libsvm", False):
        warnings.warn(
            "dlib will compute Platt's sigmoid exactly, up to 0.005 from what scikit-learn reports",
            stacklevel=3,
        )
    for name, form in LAYOUTS[kind.names[0]].parts.items():
        if form in ("inner", NORMALIZER):
            inner = kind.inner if form == "inner" else CppType((form,))
            write_parts(writer, inner, getattr(thing, name))
        elif form == "labels":
            writer.integer(len(thing.labels))
            for label in thing.labels:
                write_label(writer, kind.label or writer.scalar, label)
        elif form == "unused":
            writer.shape(0, 0)
        else:
            getattr(writer, form)(getattr(thing, name))


def label_type(function: Any) -> str | None:
    """None for real numbers, which are dlib's default."""
    for kind, name in ((str, "string"), (int, "long")):
        if function.labels and all(isinstance(label, kind) for label in function.labels):
            return name
    return None


def read_label(reader: Reader, cpp_type: str | None) -> Any:
    if cpp_type == "string":
        return reader.text()
    if cpp_type not in RANGES:
        return reader.real(cpp_type)
    if (label := reader.integer()) not in RANGES[cpp_type]:
        raise DlibError(f"the label {label} is no {cpp_type}")
    return label


def is_rounded(label: float, scalar: str) -> bool:
    """Whether a whole number would come back as another."""
    return isinstance(label, int) and abs(label) > 2 ** DIGITS[scalar]


def write_label(writer: Writer, cpp_type: str, label: Any) -> None:
    number = isinstance(label, int | float) and abs(label) < math.inf
    if cpp_type == "string" and isinstance(label, str):
        writer.text(label)
    elif number and cpp_type in RANGES and label == int(label) and int(label) in RANGES[cpp_type]:
        writer.integer(int(label))
    elif number and cpp_type in DIGITS and not is_rounded(label, cpp_type):
        writer.real(label, cpp_type)
    else:
        raise DlibError(
            f"the label {reprlib.repr(label)} is no {cpp_type}: "
            "a dlib file's labels are all of one type, which the third argument may choose"
        )
