"""What `streamllm record` writes: an opening, then `[arrival, topic, payload]` in msgpack.

Nothing follows the last message, so a recording that was killed is whole up to there.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

import msgpack

from streamllm.logs.base import Message, MessageLog, attempt
from streamllm.net.messages import decode

OPENING = msgpack.packb({"format": "streamllm recording", "version": 1})


def entry(arrival: float, topic: str, payload: bytes) -> bytes:
    return msgpack.packb((arrival, topic, payload))


class Recording(MessageLog):
    def topics(self) -> list[str]:
        return sorted({topic for _, topic, payload in self.entries() if type(payload) is bytes})

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        for arrival, topic, payload in self.entries():
            if isinstance(payload, str):
                yield Message(topic, arrival, payload)
            elif topic in topics:
                yield Message(topic, arrival, attempt(decode, payload))

    def entries(self) -> Iterator[tuple[float, str, bytes | str]]:
        """The payloads as they were sent. A last str says why reading stopped."""
        size, arrival, end = self.path.stat().st_size, 0.0, 0
        with self.path.open("rb") as file:
            file.seek(len(OPENING))
            unpacker = msgpack.Unpacker(file, max_array_len=3, max_map_len=0)
            with suppress(ValueError, msgpack.UnpackException):
                for item in unpacker:
                    if type(item) is not list or [*map(type, item)] != [float, str, bytes]:
                        break
                    arrival, end = item[0], unpacker.tell()
                    self.progress = end / size
                    yield item[0], item[1], item[2]
        if (lost := size - len(OPENING) - end) > 0:
            yield arrival, "", f"the last {lost:,} bytes are cut off or damaged"
