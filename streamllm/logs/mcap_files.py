"""MCAP files whose messages are ROS 1, ROS 2, JSON, Protobuf or msgpack."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from mcap.reader import NonSeekingReader, SeekingReader

from streamllm.logs.base import Message, MessageLog, attempt, describe, library_errors
from streamllm.net.messages import decode
from streamllm.signals.fields import MAX_ARRAY

Decoder = Callable[[bytes], Any]


class McapFile(MessageLog):
    def topics(self) -> list[str]:
        with library_errors(self.path), self.path.open("rb") as file:
            if summary := _summary(file):
                return sorted({channel.topic for channel in summary.channels.values()})
        return sorted({record[1].topic for record in self._records(None) if type(record) is tuple})

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        decoders: dict[int, Decoder | str] = {}
        arrival = 0.0
        for record in self._records(list(topics)):
            if isinstance(record, str):
                yield Message("", arrival, record)
                return
            schema, channel, message = record
            arrival = message.log_time / 1e9
            if channel.topic in topics:
                if channel.id not in decoders:
                    decoders[channel.id] = attempt(_decoder, channel.message_encoding, schema)
                decoder = decoders[channel.id]
                content = decoder if isinstance(decoder, str) else attempt(decoder, message.data)
                yield Message(channel.topic, arrival, content)

    def _records(self, topics: list[str] | None) -> Iterator[Any]:
        """By time if there is an index, else as written. A last str says why reading stopped."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            indexed = bool((summary := _summary(file)) and summary.chunk_indexes)
            reader = (SeekingReader if indexed else NonSeekingReader)(file, validate_crcs=True)
            try:
                for record in reader.iter_messages(topics, log_time_order=indexed):
                    self.progress = file.tell() / size
                    yield record
            except Exception as error:
                yield f"the file is cut off or damaged from here on ({describe(error)})"


def _summary(file: IO[bytes]) -> Any:
    """None for a file whose recorder was killed before it wrote one."""
    try:
        summary = SeekingReader(file).get_summary()
        return summary if summary and summary.channels else None
    except Exception:
        return None
    finally:
        file.seek(0)


def _decoder(encoding: str, schema: Any) -> Decoder:
    if encoding in ("json", "msgpack"):
        return _from_json if encoding == "json" else decode
    if encoding in ("cdr", "ros1"):
        return _ros_decoder(encoding, schema)
    if encoding == "protobuf":
        from mcap_protobuf.decoder import DecoderFactory

        parse: Any = DecoderFactory().decoder_for(encoding, schema)
        return lambda data: _from_protobuf(parse(data))
    raise ValueError(f"its encoding is {encoding!r}, not cdr, ros1, json, protobuf or msgpack")


def _from_json(data: bytes) -> dict[str, Any]:
    if not isinstance(content := json.loads(data), dict):
        raise ValueError("it is not a map")
    return content


def _ros_decoder(encoding: str, schema: Any) -> Decoder:
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    from streamllm.logs.bags import plain

    kind = re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", schema.name)
    text = schema.data.decode()
    types = get_typestore(Stores.EMPTY if text else Stores.LATEST)
    if schema.encoding == "ros2idl":
        # Each included file follows in the schema, and rosbags parses no preprocessor lines.
        text = re.sub(r"(?m)^[ \t]*#.*", "", text)
        for part in filter(str.strip, re.split(r"={80}\nIDL: .*\n", text)):
            types.register(get_types_from_idl(part))
    elif text:
        types.register(get_types_from_msg(text, kind))
    parse = types.deserialize_cdr if encoding == "cdr" else types.deserialize_ros1
    return lambda data: plain(parse(data, kind), types)


def _from_protobuf(value: Any) -> Any:
    """Every field, also those at their default, which Protobuf's own conversions leave out."""
    if not hasattr(value, "DESCRIPTOR"):
        if isinstance(value, str | int | float):
            return value
        is_list = not isinstance(value, bytes) and len(value) <= MAX_ARRAY
        return [_from_protobuf(item) for item in value] if is_list else None
    return {
        field.name: _from_protobuf(getattr(value, field.name))
        for field in value.DESCRIPTOR.fields
        if not (field.message_type and field.has_presence) or value.HasField(field.name)
    }
