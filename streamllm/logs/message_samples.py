"""The samples of a log of messages, from the joiner that the node uses."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamllm.compiled.join import DEPTH
from streamllm.compiled.protocol import Floats
from streamllm.logs.base import LogError, MessageLog
from streamllm.logs.samples import Chunk, Samples, is_usable
from streamllm.signals import Joiner, Selections, SignalError

PATIENCE = 20_000  # messages without it, after which a field that never came is given up on


class MessageSamples(Samples):
    log: MessageLog

    def __init__(self, log: MessageLog, selections: Selections) -> None:
        super().__init__(log)
        self._joiner = Joiner(replace(selections, query=None), patient=True)
        self._topics = log.topics_named(self._joiner.topics)
        self._rows: list[Floats] = []

    def __iter__(self) -> Iterator[Chunk]:
        joiner, start, refused = self._joiner, None, 0
        for topic, arrival, content in self.log.messages(self._topics):
            start = arrival if start is None else start
            try:
                if isinstance(content, str):
                    joiner.complain(topic, f"{topic} cannot be decoded: {content}")
                    raise SignalError(content)
                joiner.push(topic, content, arrival)
            except SignalError as error:
                self.tally.skip(f"{topic or 'a message'} at {arrival - start:.3f} s: {error}")
                refused += 1
            if refused + joiner.unlabelled == PATIENCE and (missing := joiner.missing()):
                raise LogError(f"{self.log.path}, in {PATIENCE:,} messages: {'; '.join(missing)}")
            self._take_labels(flush=False)
            if len(self._rows) >= DEPTH:
                yield self._chunk()
        if missing := joiner.missing():
            raise LogError(f"{self.log.path}: {'; '.join(missing)}")
        self._take_labels(flush=True)
        self.tally.unlabelled = joiner.unlabelled
        yield self._chunk()

    def _take_labels(self, flush: bool) -> None:
        joiner = self._joiner
        while joiner.label(flush):
            if joiner.may_learn:
                self._rows.append(
                    np.concatenate([[joiner.label_t], joiner.label_x, joiner.label_y])
                )
            else:
                self.tally.held += 1
        if joiner.stale and joiner.first_stale:
            t, cause = joiner.first_stale
            self.tally.skip(f"the label of time {t:.3f}: {cause}", joiner.stale)
            joiner.stale = 0

    def _chunk(self) -> Chunk:
        self.input_names = self._joiner.input_names or ()
        self.output_names = self._joiner.output_names or ()
        n_inputs = len(self.input_names)
        rows = np.reshape(self._rows, (-1, 1 + n_inputs + len(self.output_names)))
        t, x, y = rows[:, 0], rows[:, 1 : 1 + n_inputs], rows[:, 1 + n_inputs :]
        self._rows = []
        usable = is_usable(rows[:, 1:])
        if len(bad := np.flatnonzero(~usable)):
            reason = self._why_refused(x[bad[0]], y[bad[0]])
            self.tally.skip(f"the label of time {t[bad[0]]:.3f}: {reason}", len(bad))
        return Chunk(t[usable], x[usable], y[usable])
