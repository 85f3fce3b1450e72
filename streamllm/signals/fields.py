"""Finding the values of a message by name, and reading the same ones from later messages."""

import math
import reprlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from streamllm.signals.grammar import fields_of, listing
from streamllm.signals.values import SignalError, is_packed, unpack

MAX_ARRAY = 4096  # a longer array, such as an image, cannot be selected
MAX_DEPTH = 16
UNIX_NANOSECONDS = 1e17  # as a time in any coarser unit, this is millennia away

Path = tuple[Any, ...]


class AbsentError(SignalError):
    """A message leaves a selected field out, or has nil or an empty array there."""


class Leaf(NamedTuple):
    """One value: the keys that lead to its field, and its place there if that is an array."""

    path: Path
    size: int | None = None
    element: int = 0


def leaves(message: dict[Any, Any], prefix: str) -> dict[str, Leaf]:
    """Every value of a message by name. Arrays as long as its `name` list go by those names."""
    return dict(_walk(message, (), prefix.rstrip("./"), prefix[-1:], joint_names(message)))


def joint_names(message: dict[Any, Any]) -> list[str]:
    names = message.get("name")
    is_text = type(names) is list and all(type(name) is str for name in names)
    return names if names and is_text and len(set(names)) == len(names) else []


def _walk(
    value: Any, path: Path, name: str, dot: str, joints: list[str]
) -> Iterator[tuple[str, Leaf]]:
    if len(path) > MAX_DEPTH:
        return
    if type(value) is dict and not (path and is_packed(value)):
        for key, item in value.items():
            yield from _walk(item, (*path, key), f"{name}{dot}{key}", ".", joints)
        return
    try:
        value = unpack(value, name)
    except SignalError:
        value = None  # an error only if it is selected
    if type(value) is not list:
        yield name, Leaf(path)
    elif len(value) <= MAX_ARRAY:
        named = len(path) == 1 and len(value) == len(joints)
        for i, item in enumerate(value):
            if type(item) in (dict, list):
                yield from _walk(item, (*path, i), f"{name}[{i}]", ".", joints)
            else:
                yield f"{name}[{joints[i] if named else i}]", Leaf(path, len(value), i)


class Picker:
    """Reads named values from each message of one topic, following a JointState's names."""

    def __init__(self, names: Sequence[str], message: dict[Any, Any], prefix: str) -> None:
        self.names, self._prefix = list(names), prefix
        self._plan(message)
        self._by_joint = any(f"[{j}]" in name for j in joint_names(message) for name in names)

    def _plan(self, message: dict[Any, Any]) -> None:
        found = leaves(message, self._prefix)
        if lacking := [name for name in self.names if name not in found]:
            there = listing(fields_of(list(found)))
            raise AbsentError(f"a message has no {lacking[0]}; it has {there}")
        self._order = message.get("name")
        self._fields = []
        for (path, size), run in groupby(self.names, lambda name: found[name][:2]):
            names = list(run)
            picks = [found[name].element for name in names]
            whole = picks == list(range(size or 1))
            self._fields.append((fields_of(names)[0], path, size, None if whole else picks))

    def read(self, message: dict[Any, Any]) -> list[Any]:
        """The values in the order of `names`. The caller checks that they are numbers."""
        if self._by_joint and message.get("name") != self._order:
            self._plan(message)
        values: list[Any] = []
        for name, path, size, picks in self._fields:
            value: Any = message
            try:
                for key in path:
                    value = value[key]
            except (LookupError, TypeError):
                there = listing(fields_of(list(leaves(message, self._prefix))))
                raise AbsentError(f"a message has no {name}; it has {there}") from None
            if type(value) is not list and type(value) is not float:
                if value is None:
                    raise AbsentError(f"{name} is nil, but must be a number")
                value = unpack(value, name)
            if type(value) is not list:
                value = [value]
            if len(value) != (size or 1):
                kind = SignalError if value else AbsentError
                raise kind(f"{name} has {len(value)} values, but had {size or 1} at first")
            values += value if picks is None else [value[i] for i in picks]
        return values


def seconds(value: Any, unit: float | None, topic: str) -> float:
    """A number or a ROS time stamp as a time. Without a unit: seconds, or Unix nanoseconds."""
    if type(value) is dict and not is_packed(value):
        whole = value.get("sec", value.get("secs"))
        part = value.get("nanosec", value.get("nsecs", value.get("nsec")))
        if type(whole) is int and type(part) is int:
            return whole + part * 1e-9
    if type(value) is not float:
        value = unpack(value, topic)
    if type(value) not in (float, int) or not math.isfinite(value):
        raise SignalError(f"{topic} has the time {reprlib.repr(value)}, not a number or ROS stamp")
    return value * (unit or (1e-9 if value > UNIX_NANOSECONDS else 1.0))
