"""The model at work: it answers first, and then learns if it may."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from streamllm import checks
from streamllm.compiled.protocol import Floats
from streamllm.compiled.relay import relaying
from streamllm.errors import SampleError, SettingError
from streamllm.model import Learner, Model, Names
from streamllm.net import messages
from streamllm.net.errors import Complaints, log
from streamllm.net.gate import Gate
from streamllm.net.messages import PREDICTION, Message
from streamllm.net.sockets import MORE
from streamllm.net.stats import WINDOW, Counts, Residuals, latency_summary, new_latencies

NO_LABEL = np.empty(0)


@dataclass(frozen=True)
class Policy:
    """The options that say what a prediction carries and when the model learns."""

    std: bool = False
    frozen: bool = False
    learn_within: float | None = None


class Predictor:
    """Holds the model, which is None until `create` has been told its widths."""

    def __init__(
        self, send: Callable[..., Any], create: Callable[[int, int], Model], policy: Policy
    ) -> None:
        self.model: Any = None
        self.frozen = policy.frozen
        self.changes = 0  # of the model, other than by learning
        self.counts, self.complaints = Counts(), Complaints()
        self._send, self._create, self._pack = send, create, messages.packer().pack
        self.std, self._within = policy.std, policy.learn_within
        self.gate: Gate | None = None
        self._latencies = new_latencies()

    @property
    def revision(self) -> tuple[int, ...]:
        """Differs whenever the model may."""
        return self.counts.trained, self.changes, self.gate.n_undone if self.gate else 0

    def adopt(self, model: Model) -> None:
        if (self.std or self._within) and not hasattr(model, "std"):
            raise SettingError(
                f"{'--std' if self.std else '--learn-within'} needs a model with error bars, "
                f"such as an AdaptiveLLM, but this is a {type(model).__name__}"
            )
        self.model, self.changes = model, self.changes + 1
        self.learns = isinstance(model, Learner)
        self.needs_no_label = isinstance(model, Learner) and model.n_labels == 0
        self.residuals = Residuals(model.n_outputs)
        self.gate = Gate(model, self._within) if self._within else None
        # Whether an answer is only numbers, which `relay` can write.
        self.is_plain = not model.describe(np.zeros(model.n_outputs))
        self.relay = partial(relaying(model.state), model.state)
        self._at_x, self._at_query, self._deviation = np.empty((3, model.n_outputs))

    def start(self, n_inputs: int, n_outputs: int) -> None:
        """Make a new model of the widths that the first messages had."""
        self.adopt(self._create(n_inputs, n_outputs))
        log.info("started a new %r", self.model)

    def bind_names(self, inputs: Names, outputs: Names) -> None:
        known = self.model.input_names, self.model.output_names
        self.model.bind_names(inputs, outputs)
        self.changes += known != (self.model.input_names, self.model.output_names)

    def answer(
        self, x: Floats, query: Floats, label: Floats | None, reply: Message, arrived: float
    ) -> Floats:
        """Complete `reply` and publish it. Returns the prediction at x, valid until the next call.

        Raises SampleError before anything is published or counted.
        """
        model = self.model
        y = at_x = model.apply(x, self._at_x)
        if query is not x:
            try:
                y = model.apply(query, self._at_query)
            except SampleError:
                checks.require_finite("query", query, SampleError)  # the model calls it x
                raise
        if label is not None:
            reply["residual"] = self.residuals.add(label, at_x).tolist()
        reply["y"] = y.tolist()
        if not self.is_plain:
            reply |= model.describe(y)
        if self.std:
            reply["std"] = model.std(query, self._deviation).tolist()
            reply["novelty"] = float(model.novelty(query))
        latency = monotonic() - arrived  # after sending, the answer may have long arrived
        self.publish(PREDICTION, reply)
        self.count_answer(latency)
        return at_x

    def count_answer(self, latency: float) -> None:
        counts = self.counts
        self._latencies[counts.predicted % WINDOW] = latency
        counts.predicted += 1

    def learns_unchecked(self, allowed: bool) -> bool:
        """Whether `learn` would train the model, whatever the sample."""
        return self.learns and allowed and not self.frozen and not self.gate

    def learn(self, x: Floats, label: Floats, t: float, allowed: bool) -> None:
        if not self.learns:
            return
        if allowed and not self.frozen and not (self.gate and self.gate.holds(x, label, t)):
            self.model.train(x, label)
            self.counts.trained += 1
        else:
            self.counts.held += 1

    def publish(self, topic: str, message: Message) -> None:
        payload = self._pack(message)
        self._send(topic.encode(), MORE)
        self._send(payload)

    def reject(self, error: Exception) -> None:
        self.counts.rejected += 1
        self.complaints.report("rejected a message", error)

    def status(self) -> Message:
        status = {**asdict(self.counts), "frozen": self.frozen}
        if self.model is not None:
            status |= {"inputs": self.model.n_inputs, "outputs": self.model.n_outputs}
            status |= {"units": self.model.n_units if self.learns else 0}
            status |= self.residuals.summary()
        return status | latency_summary(self._latencies, self.counts.predicted)
