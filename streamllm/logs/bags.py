"""ROS 1 and ROS 2 bags, through rosbags, which needs no ROS."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from streamllm.logs.base import LogError, Message, MessageLog, attempt, library_errors
from streamllm.signals.fields import MAX_ARRAY


class Bag(MessageLog):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if path.is_dir() and not (path / "metadata.yaml").exists():
            raise LogError(f"{path} is a folder without a ROS 2 bag's metadata.yaml: name a file")
        if path.is_file() and path.suffix not in (".bag", ".db3"):
            raise LogError(f"{path} must be named *.bag if it is from ROS 1, or *.db3 from ROS 2")

    def _open(self) -> AnyReader:
        """Bags from before ROS 2 Iron do not hold their types, and get the standard ones."""
        return AnyReader([self.path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))

    def topics(self) -> list[str]:
        with library_errors(self.path), self._open() as bag:
            return sorted({c.topic for c in bag.connections if c.msgcount})

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with library_errors(self.path), self._open() as bag:
            connections = [c for c in bag.connections if c.topic in topics]
            total = sum(c.msgcount for c in connections)
            stream = bag.messages(connections) if connections else ()
            for count, (connection, nanoseconds, data) in enumerate(stream, 1):
                self.progress = count / max(total, count)
                if connection.topic in topics:
                    content = attempt(_decode, bag, data, connection.msgtype)
                    yield Message(connection.topic, nanoseconds / 1e9, content)


def _decode(bag: AnyReader, data: bytes, kind: str) -> Any:
    if kind not in bag.typestore.fielddefs:
        raise ValueError(f"the bag does not define its type {kind}")
    return plain(bag.deserialize(data, kind), bag.typestore)


def plain(value: Any, types: Any) -> Any:
    """A ROS message as maps and lists, without its constants, and with nil for an image."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.size <= MAX_ARRAY else None
    if isinstance(value, list):
        return [plain(item, types) for item in value]
    if kind := getattr(value, "__msgtype__", None):
        return {name: plain(getattr(value, name), types) for name, _ in types.fielddefs[kind][1]}
    return value
