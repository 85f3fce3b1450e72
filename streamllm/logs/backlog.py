"""Reading ahead in a log, far enough to know where its last stretches begin."""

from collections import deque

import numpy as np

from streamllm.compiled.protocol import Floats
from streamllm.logs.samples import Samples

LOOKAHEAD = 2**22  # values. In a longer log, the number of rows is estimated until its end is read.


class Backlog:
    """The rows [x, y] that are read but not yet learned."""

    def __init__(self, samples: Samples) -> None:
        self._log, self._chunks = samples.log, iter(samples)
        self._waiting: deque[Floats] = deque()
        self.read, self.taken, self.ended, self._width = 0, 0, False, 1

    def fill(self, rows: int) -> int:
        """Read past the next `rows`. Returns the number of rows in the log, exact at its end."""
        while not self.ended and self.read - self.taken < rows + LOOKAHEAD // self._width:
            if (chunk := next(self._chunks, None)) is None:
                self.ended = True
            elif len(chunk.x):
                self._waiting.append(np.hstack([chunk.x, chunk.y]))
                self.read, self._width = self.read + len(chunk.x), self._waiting[-1].shape[1]
        share = 1.0 if self.ended else np.clip(self._log.progress, 1e-9, 1.0)  # a log may grow
        return round(self.read / share)

    def take(self, count: int) -> Floats:
        parts = []
        self.taken += count
        while count:
            rows = self._waiting.popleft()
            if len(rows) > count:
                self._waiting.appendleft(rows[count:])
            parts.append(rows[:count])
            count -= len(parts[-1])
        return np.concatenate(parts)
