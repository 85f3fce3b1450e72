"""From the user's own sensor topics, by the joining rule, to the predictor."""

from dataclasses import replace
from time import monotonic, time
from typing import NamedTuple

from streamllm.compiled.link import Link
from streamllm.compiled.protocol import Floats
from streamllm.errors import SampleError
from streamllm.net.messages import Message
from streamllm.net.predictor import NO_LABEL, Predictor
from streamllm.net.switch import Switch
from streamllm.signals import Joiner, Selections


class Label(NamedTuple):
    x: Floats
    y: Floats
    t: float
    may_learn: bool


class SignalFeed:
    """`take` is given every message, and says when `answer` is due."""

    def __init__(self, predictor: Predictor, selections: Selections, latest: bool) -> None:
        self._predictor, self._latest, self._timed = predictor, latest, bool(selections.time)
        labelled = selections.y is not None
        self._joiner = Joiner(selections if labelled else replace(selections, learn_if=None))
        self._switch = Switch(None if labelled else selections.learn_if)
        self.topics = (*self._joiner.topics, *self._switch.topics)
        self._named, self._labelled = False, labelled
        self._residual: list[float] | None = None  # the newest that is not yet published

    def take(self, topic: str, message: Message, arrived: float) -> bool:
        if topic in self._switch.topics:
            self._switch.push(message)
        due = self._joiner.push(topic, message, arrived)
        if not self._named:
            self._agree_on_names()
        if not (due or self._latest):
            self._learn(self._labels())
        return due

    def answer(self, arrived: float) -> None:
        """The newest label gives the prediction its residual, and is learned only after that."""
        labels = self._labels()
        is_sound = bool(labels) and self._judge(labels[-1])
        try:
            self._predict(arrived)
        except SampleError as error:
            self._predictor.reject(error)
        if labels:
            unpublished = self._residual
            self._learn(labels[:-1])
            self._residual = unpublished
        if is_sound:
            self._train(labels[-1])

    def hurry(self, link: Link, payload: bytes, seconds: float) -> bool:
        return False

    def tend(self, now: float, idle: bool) -> None:
        if idle:
            self._learn(self._labels(flush=True))
        self._predictor.counts.stale = self._joiner.stale

    def missing(self) -> list[str]:
        return self._joiner.missing() + self._switch.missing()

    def _predict(self, arrived: float) -> None:
        joiner, predictor = self._joiner, self._predictor
        if not joiner.sample():
            predictor.counts.stale = joiner.stale
            if self._named:
                predictor.complaints.report("a sample is stale", joiner.why_stale())
            return
        if predictor.model is None:
            predictor.counts.skipped += 1
            return
        reply: Message = {"t": joiner.t if self._timed else time() - (monotonic() - arrived)}
        if self._residual is not None:
            reply["residual"], self._residual = self._residual, None
        predictor.answer(joiner.query, joiner.query, None, reply, arrived)
        if predictor.needs_no_label:
            predictor.learn(joiner.x, NO_LABEL, joiner.t, self._switch.on)

    def _labels(self, flush: bool = False) -> list[Label]:
        joiner, labels = self._joiner, []
        while self._labelled and joiner.label(flush):
            x, y = joiner.label_x.copy(), joiner.label_y.copy()
            labels.append(Label(x, y, joiner.label_t, joiner.may_learn))
        return labels if self._named else []

    def _learn(self, labels: list[Label]) -> None:
        for label in labels:
            if self._judge(label):
                self._train(label)

    def _judge(self, label: Label) -> bool:
        """Note the label's residual. False if the label is refused."""
        predictor = self._predictor
        try:
            prediction = predictor.model.apply(label.x)
            self._residual = predictor.residuals.add(label.y, prediction).tolist()
        except SampleError as error:
            predictor.reject(error)
            return False
        return True

    def _train(self, label: Label) -> None:
        if not self._predictor.needs_no_label:
            self._predictor.learn(label.x, label.y, label.t, label.may_learn)

    def _agree_on_names(self) -> None:
        """Signals that misfit the model or the options raise a SettingError: the node stops."""
        inputs, outputs = self._joiner.input_names, self._joiner.output_names
        if self._predictor.model is None and inputs and outputs:
            self._predictor.start(len(inputs), len(outputs))
        if self._predictor.model is not None:
            self._predictor.bind_names(inputs, outputs)
            self._named = bool(inputs and (outputs or not self._labelled))
