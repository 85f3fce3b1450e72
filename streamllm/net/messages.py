"""The names, limits and encoding of messages."""

import reprlib
from typing import Any

import msgpack
import numpy as np

from streamllm.net.errors import MessageError

SAMPLES_ENDPOINT = "tcp://127.0.0.1:5555"
PREDICTIONS_ENDPOINT = "tcp://127.0.0.1:5556"

SAMPLE, LABEL, PING = "sample", "label", "ping"
PREDICTION, STATUS, PONG = "prediction", "status", "pong"

MAX_MESSAGE = 2**20  # bytes; a larger payload is refused
MAX_FRAME = 2**22  # bytes; a larger frame is not even received, and costs its connection
MAX_CONTROL = 2**28  # bytes of a control request, which may carry a snapshot
MAX_NESTING = 1024  # msgpack's own limit
MAX_ID = 128  # characters or bytes
SEQUENCE_BITS = 32  # integer ids that differ above these bits come from different senders

# msgpack allocates an array at the length that its header claims, up to the payload's size, at
# each level of nesting. Above this size, that is worth a first pass which allocates nothing.
SMALL = 2048

Message = dict[Any, Any]


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise MessageError(f"a message cannot hold a {type(value).__name__}")


def packer() -> msgpack.Packer:
    """A packer that also takes NumPy's arrays and numbers. Reusing one is faster than `encode`."""
    return msgpack.Packer(default=plain)


def encode(message: Message) -> bytes:
    return packer().pack(message)


def decode(payload: bytes, limit: int = MAX_MESSAGE) -> Message:
    """The map in a payload. Raises MessageError for anything else."""
    if not payload:
        raise MessageError("the message is empty, but a msgpack map must follow its topic")
    try:
        if len(payload) > SMALL:
            _survey(payload, limit)
        message = msgpack.unpackb(payload)
    except MessageError:
        raise
    except msgpack.StackError:
        raise MessageError(f"the message is nested more than {MAX_NESTING} deep") from None
    except (ValueError, OverflowError, msgpack.UnpackException) as error:
        cause = str(error) or type(error).__name__
        raise MessageError(f"the message {payload[:24]!r} is not valid msgpack: {cause}") from None
    if type(message) is not dict:
        raise MessageError(f"the message is a {type(message).__name__}, but must be a map")
    return message


def _survey(payload: bytes, limit: int) -> None:
    if len(payload) > limit:
        raise MessageError(f"the message has {len(payload):,} bytes, but the limit is {limit:,}")
    unpacker = msgpack.Unpacker(max_buffer_size=len(payload))
    unpacker.feed(payload)
    unpacker.skip()


def checked_id(id: Any) -> Any:
    """An id is kept and sent back, so it must be small, and equal to itself."""
    if (type(id) in (int, float) and id == id) or (type(id) in (str, bytes) and len(id) <= MAX_ID):
        return id
    raise MessageError(f"id is {reprlib.repr(id)}, but must be a number, or text of up to {MAX_ID}")
