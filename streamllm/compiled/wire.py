"""Numbers in and out of packed messages whose layout is known. msgpack is big-endian."""

from typing import Any

from streamllm.compiled.loop import is_finite
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.objects import data_of
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.runtime.views import bytes_at, floats_at

WORD = 8
UNLIKE = -1


class Layout(State):
    """A `message`, and where its numbers lie in it.

    Number i is the `sizes[i]` bytes that end at `ends[i]`. As a native word, it is `words[i]`.
    `mask` is 255 at every other byte, where a message of this layout equals `example`.
    """

    @inline
    def read(self) -> bool:
        """From the message to the words. False if the message has another layout."""
        differences = 0
        for i in range(len(self.message)):
            differences |= (self.message[i] ^ self.example[i]) & self.mask[i]
        words = bytes_at(self.words.ctypes.data, (len(self.words), WORD))
        for i in range(len(words)):
            for b in range(self.sizes[i]):
                words[i, b] = self.message[self.ends[i] - 1 - b]
        return differences == 0

    @inline
    def write(self) -> None:
        words = bytes_at(self.words.ctypes.data, (len(self.words), WORD))
        for i in range(len(words)):
            for b in range(self.sizes[i]):
                self.message[self.ends[i] - 1 - b] = words[i, b]


@entry_point
def read_sample(sample: Layout) -> int:
    """The id, which is the first word, or UNLIKE unless all the others are finite floats."""
    floats = floats_at(sample.words.ctypes.data + WORD, len(sample.words) - 1)
    fits = sample.read() and is_finite(floats)
    return max(sample.words[0], UNLIKE) if fits else UNLIKE


@entry_point
def write_answer(sample: Layout, answer: Layout, at_x: Any, residual: Any, now: float) -> None:
    """The words are (id, t, label, ...) and (id, t, residual, y), where y is there already.

    `at_x` and `residual` are float64 vectors of the label's width; the second is filled.
    """
    given = floats_at(sample.words.ctypes.data, len(sample.words))
    written = floats_at(answer.words.ctypes.data, len(answer.words))
    width = (len(written) - 2) // 2
    prediction, row = floats_at(data_of(at_x), width), floats_at(data_of(residual), width)
    answer.words[0] = sample.words[0]
    written[1] = given[1] if sample.sizes[1] else now
    for k in range(width):
        written[2 + k] = row[k] = given[2 + k] - prediction[k]
    answer.write()
