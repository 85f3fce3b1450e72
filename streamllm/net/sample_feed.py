"""From `sample` and `label` messages to the predictor."""

import reprlib
from time import time
from typing import Any

from streamllm import checks
from streamllm.compiled.link import Link
from streamllm.compiled.protocol import Floats
from streamllm.compiled.status import LARGEST
from streamllm.errors import SampleError, SettingError
from streamllm.net.errors import MessageError
from streamllm.net.labels import LabelBuffer, Waiting
from streamllm.net.messages import LABEL, PREDICTION, SAMPLE, Message, checked_id
from streamllm.net.predictor import NO_LABEL, Predictor
from streamllm.net.shortcut import Shortcut, is_regular
from streamllm.net.stats import Sequences
from streamllm.net.switch import Switch
from streamllm.signals.values import NUMBERS, read_vector, vector_reader

MAX_SHORTCUTS, SHORTCUT_EVERY = 8, 0.2  # making one takes as long as many samples


class SampleFeed:
    """`take` is given every message, and says when `answer` is due."""

    def __init__(self, predictor: Predictor, learn_if: str | None, label_buffer: int) -> None:
        self._predictor, self._counts = predictor, predictor.counts
        self._switch = Switch(learn_if)
        self.topics = (SAMPLE, LABEL, *self._switch.topics)
        self._labels = LabelBuffer(label_buffer, self._counts)
        self._sequences = Sequences(self._counts)
        self._shortcuts: dict[int, Shortcut] = {}  # by the size of the payloads
        self._example: Message | None = None  # the last sound sample that took no shortcut
        self._shortcut_due = 0.0
        self._id: Any = None  # of the sample that is due
        self._answered: Any = None  # the id of the last one that was
        self._sample: Message = {}
        self._n_inputs: int | None = None  # of the newest sample, while there is no model
        if predictor.model is not None:
            self._make_readers()

    def take(self, topic: str, message: Message, arrived: float) -> bool:
        if topic != SAMPLE:
            if topic == LABEL:
                self._take_label(message, arrived)
            else:
                self._switch.push(message)
            return False
        id = message.get("id")
        if type(id) is int:
            self._sequences.see(id)
        elif id is not None:
            checked_id(id)
        self._sample, self._id = message, id
        return True

    def answer(self, arrived: float) -> None:
        sample, id, predictor = self._sample, self._id, self._predictor
        t: Any = sample.get("t")
        is_timed = type(t) in NUMBERS and abs(t) <= LARGEST
        reply: Message = {"t": t if is_timed else time()}
        if id is not None:
            reply["id"] = id
        try:
            if t is not None and not is_timed:
                raise MessageError(f"t is {reprlib.repr(t)}, but must be a finite number")
            if (x := sample.get("x")) is None:
                raise MessageError(f"the sample has no x, only {reprlib.repr(list(sample))}")
            label, query = sample.get("y"), sample.get("query")
            if predictor.model is None:
                self._start(x, label)
            if SAMPLE in self._switch.topics:
                self._switch.push(sample)
            x = self._read_x(x)
            query = x if query is None else self._read_query(query)
            if label is not None:
                label = self._read_label(label)
            at_x = predictor.answer(x, query, label, reply, arrived)
        except SampleError as error:
            self._refuse(reply, error)
            return
        self._example = sample
        self._learn_or_wait(id, reply["t"], x, label, at_x)

    def hurry(self, link: Link, payload: bytes, seconds: float) -> bool:
        predictor, shortcut = self._predictor, self._shortcuts.get(len(payload))
        if shortcut is None or not predictor.is_plain:
            return False
        if shortcut.has_disturbance != predictor.has_dt:  # a swap has brought a dt
            return False
        teaches = shortcut.has_label or predictor.needs_no_label
        learning = teaches and predictor.learns_unchecked(self._switch.on)
        # Whatever is learned only afterwards must not fall behind the next answer.
        alone = (predictor.is_timed and not learning) if teaches else self._labels.early
        link.hold(payload)
        count = predictor.relay(shortcut.exchange, link, 0.0 if alone else seconds, learning)
        self._record(shortcut, count, learning)
        return count > 0

    def tend(self, now: float, idle: bool) -> None:
        self._labels.tend(now)
        if self._example and now >= self._shortcut_due:
            self._add_shortcut(self._example, now)
        self._example = None

    def missing(self) -> list[str]:
        return self._switch.missing()

    def _add_shortcut(self, sample: Message, now: float) -> None:
        predictor = self._predictor
        if predictor.is_plain and SAMPLE not in self._switch.topics and is_regular(sample):
            if len(self._shortcuts) == MAX_SHORTCUTS:
                self._shortcuts.clear()
            widths = predictor.model.n_inputs, predictor.model.n_outputs
            shortcut = Shortcut(sample, *widths, predictor.std, predictor.has_dt)
            self._shortcuts[shortcut.size] = shortcut
            self._shortcut_due = now + SHORTCUT_EVERY

    def _record(self, shortcut: Shortcut, count: int, learned: bool) -> None:
        """Do for a run of samples what `take` and `answer` would have done besides."""
        predictor, latencies = self._predictor, shortcut.exchange.latency.data
        for id, latency, entry in zip(
            shortcut.ids(count), latencies, shortcut.entries, strict=False
        ):
            predictor.count_answer(latency)
            self._answered = id
            if id is not None:
                self._sequences.see(id)
            if entry.label is not None:
                predictor.residuals.note(entry.residual)
            if not learned:
                self._learn_or_wait(id, entry.t[0], entry.x, entry.label, entry.at_x)
        self._counts.received += count
        if learned:
            predictor.count_learned(count)

    def _refuse(self, reply: Message, error: SampleError) -> None:
        self._predictor.reject(error)
        if "id" in reply:
            self._answered = reply["id"]
            self._labels.forget(reply["id"])
            self._predictor.publish(PREDICTION, {**reply, "error": str(error)})

    def _learn_or_wait(
        self, id: Any, t: float, x: Floats, label: Floats | None, at_x: Floats
    ) -> None:
        """What follows each answer."""
        self._answered, predictor = id, self._predictor
        if predictor.needs_no_label:
            predictor.learn(x, NO_LABEL, t, self._switch.on)
        elif label is not None:
            predictor.learn(x, label, t, self._switch.on)
        elif id is not None:
            sample = Waiting(x.copy(), at_x.copy(), t, self._switch.on)
            if early := self._labels.early.pop(id, None):
                self._learn_late(sample, early[0])
            else:
                self._labels.keep(id, sample)

    def _take_label(self, message: Message, arrived: float) -> None:
        if message.get("id") is None or message.get("y") is None:
            raise MessageError(f"a label needs id and y, but has {reprlib.repr(list(message))}")
        id = checked_id(message["id"])
        if self._predictor.model is None:
            if self._n_inputs is not None:
                self._create(self._n_inputs, message["y"])
            self._counts.unmatched += 1
            return
        label = self._read_label(message["y"])
        checks.require_finite("y", label, SampleError)
        if sample := self._labels.claim(id):
            self._learn_late(sample, label)
        elif type(id) is int and not (type(self._answered) is int and id <= self._answered):
            self._labels.keep_early(id, label.copy(), arrived)
        else:
            self._counts.unmatched += 1

    def _learn_late(self, sample: Waiting, label: Floats) -> None:
        self._predictor.residuals.add(label, sample.prediction)
        if not self._predictor.needs_no_label:
            self._predictor.learn(sample.x, label, sample.t, sample.may_learn)

    def _start(self, x: Any, label: Any) -> None:
        self._n_inputs = len(_usable(x, "x"))
        if label is None:
            raise MessageError("there is no model yet: send a label first, or give --outputs")
        self._create(self._n_inputs, label)

    def _create(self, n_inputs: int, label: Any) -> None:
        try:
            self._predictor.start(n_inputs, len(_usable(label, "y")))
        except SettingError as error:
            raise MessageError(f"no model fits this message: {error}") from None
        self._make_readers()

    def _make_readers(self) -> None:
        model = self._predictor.model
        self._read_x = vector_reader(model.n_inputs, "x")
        self._read_query = vector_reader(model.n_inputs, "query")
        self._read_label = vector_reader(model.n_outputs, "y")


def _usable(value: Any, name: str) -> Floats:
    """Only a sample that could be learned may decide the widths."""
    vector = read_vector(value, name)
    checks.require_finite(name, vector, SampleError)
    return vector
