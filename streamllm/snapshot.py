"""Models to msgpack and back. docs/snapshots.md describes the format."""

import math
import os
import zlib
from collections.abc import Iterator, Mapping
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from streamllm.errors import SnapshotError
from streamllm.files import Location, Piece, write_atomically
from streamllm.model import Model

FORMAT, VERSION = "streamllm", 2
# Everything with `to_record` and `from_record` that a snapshot may name, by its module.
TYPES = {
    "AdaptiveLLM": "maps.adaptive",
    "LLM": "maps.llm",
    "Kernel": "functions.kernels",
    "DecisionFunction": "functions.decision",
    "DistanceFunction": "functions.distance",
    "MulticlassLinearDecisionFunction": "functions.multiclass",
    "NormalizedFunction": "functions.normalized",
    "VectorNormalizer": "functions.normalized",
    "KernelCentroid": "functions.online",
    "KernelRLS": "functions.online",
    "ProbabilisticDecisionFunction": "functions.probabilistic",
    "ProbabilisticFunction": "functions.probabilistic",
    "ProjectionFunction": "functions.projection",
}
DTYPES = ("<f8", "<f4", "<i8", "<i4", "|u1", "|b1")
MAX_DEPTH = 64
MAX_BYTES = 2**32 - 1

OPENING = msgpack.packb("format") + msgpack.packb(FORMAT)
CHECKSUM_SIZE = 4
BIN32, LARGE = b"\xc6", 2**16  # how msgpack opens a bin of at least this size
PLAIN = (str, int, float, bytes, type(None))


class NewerSnapshotError(SnapshotError):
    """The snapshot is whole, but a later release wrote it."""


def dumps(model: Model) -> bytes:
    """The model's whole state at one moment. Equal states give equal bytes."""
    return b"".join(pieces(detached(model)))


def detached(model: Model) -> Model:
    """The model as it is now, whatever another thread goes on to teach it."""
    if not isinstance(model, Model):
        raise SnapshotError(f"a {type(model).__name__} cannot be saved: it is not a model")
    return model._detached()


def pieces(model: Model) -> Iterator[Piece]:
    """A snapshot in parts that are each quick to make, so that a thread can pause between them.

    The parts are views of the model, which nothing may train meanwhile.
    """
    packer, checksum = msgpack.Packer(autoreset=False), 0
    fields = {"format": FORMAT, "version": VERSION, **encode(model)}
    for part in pack(fields | {"checksum": bytes(CHECKSUM_SIZE)}, packer):
        checksum = zlib.crc32(part, checksum)
        yield part
    last = packer.bytes()[: -len(msgpack.packb(bytes(CHECKSUM_SIZE)))]
    yield last + msgpack.packb(zlib.crc32(last, checksum).to_bytes(CHECKSUM_SIZE))


def pack(value: Any, packer: msgpack.Packer) -> Iterator[Piece]:
    """Pack into `packer`, which is emptied at each array. A large array is not copied."""
    if isinstance(value, dict):
        packer.pack_map_header(len(value))
        for item in chain.from_iterable(value.items()):
            yield from pack(item, packer)
    elif isinstance(value, list | tuple):
        packer.pack_array_header(len(value))
        for item in value:
            yield from pack(item, packer)
    elif isinstance(value, memoryview):
        if len(value) < LARGE:
            yield packer.bytes() + msgpack.packb(value)
        else:
            yield packer.bytes() + BIN32 + len(value).to_bytes(4)
            yield from (value[start : start + LARGE] for start in range(0, len(value), LARGE))
        packer.reset()
    elif isinstance(value, PLAIN):
        packer.pack(value)
    else:
        yield from pack(encode(value), packer)


def encode(value: Any) -> Any:
    """What msgpack cannot pack by itself, as a map that it can."""
    if isinstance(value, np.ndarray):
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, np.generic):
        return value.item()
    name = next((c.__name__ for c in type(value).__mro__ if c.__name__ in TYPES), None)
    if name is None:
        raise SnapshotError(f"a snapshot cannot hold {value!r}")
    fields = {"type": name, "state": value.to_record()}
    if isinstance(value, Model):
        fields |= {"inputs": value.input_names, "outputs": value.output_names}
        fields |= {"origin": value.origin}
    return fields


def loads(data: bytes) -> Any:
    """The model in `data`, compiled and ready. Raises SnapshotError for anything else."""
    view = memoryview(data)
    ours = view[1 : 1 + len(OPENING)] == OPENING
    try:
        fields = msgpack.unpackb(view)
    except (ValueError, msgpack.UnpackException):
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        if ours or OPENING.startswith(view[1:].tobytes()[: len(OPENING)]):
            raise SnapshotError(f"the snapshot is cut short or damaged ({len(view)} bytes)")
        raise SnapshotError(
            "this is not a streamllm snapshot. For a model of dlib's or scikit-learn's, "
            "save what read_dlib or from_sklearn gives"
        )
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise NewerSnapshotError(
            f"the snapshot has format version {version}, which is newer than this release's "
            f"{VERSION}: upgrade streamllm"
        )
    content = view[: -len(msgpack.packb(bytes(CHECKSUM_SIZE)))]
    if fields.get("checksum") != zlib.crc32(content).to_bytes(CHECKSUM_SIZE):
        raise SnapshotError("the snapshot is damaged: its checksum does not match")
    try:
        model = decode(fields, 0)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SnapshotError(f"the snapshot is not valid: {problem}") from error
    if version not in range(1, VERSION + 1) or not isinstance(model, Model):
        raise SnapshotError("the snapshot is not valid: it holds no model of a known version")
    return model


def decode(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return [decode(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if "dtype" in value:
        return decode_array(value)
    if "type" not in value:
        return {name: decode(item, depth + 1) for name, item in value.items()}
    if value["type"] not in TYPES:
        raise ValueError(f"its type {value['type']!r} is unknown to this release")
    kind = getattr(import_module(f"streamllm.{TYPES[value['type']]}"), value["type"])
    thing = kind.from_record(decode(value["state"], depth + 1))
    if isinstance(thing, Model):
        thing.bind_names(value["inputs"], value["outputs"])
        thing.origin = None if value["origin"] is None else str(value["origin"])
    return thing


def decode_array(fields: Mapping[str, Any]) -> np.ndarray:
    """A view of the bytes that are there: a false shape allocates nothing."""
    if fields["dtype"] not in DTYPES:
        raise ValueError(f"an array has dtype {fields['dtype']!r}")
    array, shape = np.frombuffer(fields["data"], fields["dtype"]), fields["shape"]
    if len(shape) > 8 or not all(isinstance(length, int) for length in shape):
        raise ValueError("an array's shape is not a short list of integers")
    if math.prod(shape) != array.size:
        raise ValueError(f"an array of shape {shape} has {array.size} values")
    return array.reshape(shape)


def save(model: Model, path: Location) -> None:
    """Write a snapshot. After a crash or power cut, `path` holds the old one or the new one."""
    write_atomically(path, pieces(detached(model)))


def load(path: Location) -> Any:
    """The model in a snapshot file, compiled and ready."""
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise SnapshotError("this is not a streamllm snapshot: it is larger than 4 GiB")
        return loads(Path(path).read_bytes())
    except SnapshotError as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from error.__cause__


def is_snapshot(path: Path) -> bool:
    """Whether a file begins as a snapshot does."""
    with path.open("rb") as file:
        return file.read(1 + len(OPENING))[1:] == OPENING
