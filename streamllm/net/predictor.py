"""The model at work: it answers first, and then learns if it may."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from math import inf
from time import monotonic
from typing import Any

import numpy as np

from streamllm import checks
from streamllm.compiled.protocol import Floats
from streamllm.compiled.relay import relaying
from streamllm.errors import SampleError, SettingError
from streamllm.maps.overrides import Overrides, settings_of
from streamllm.model import Learner, Model, Names
from streamllm.net import messages
from streamllm.net.errors import Complaints, log
from streamllm.net.messages import PREDICTION, Message
from streamllm.net.sockets import MORE
from streamllm.net.stats import WINDOW, Counts, Residuals, latency_summary, new_latencies

NO_LABEL = np.empty(0)
ELAPSED = 1e-4, 1.0  # the seconds that one label stands for: a pause is not time spent holding


@dataclass(frozen=True, kw_only=True)
class Policy(Overrides):
    """The options that say what a prediction carries and when the model learns."""

    std: bool = False
    frozen: bool = False


class Predictor:
    """Holds the model, which is None until `create` has been told its widths."""

    def __init__(
        self, send: Callable[..., Any], create: Callable[[int, int], Model], policy: Policy
    ) -> None:
        self.model: Any = None
        self.frozen = policy.frozen
        self.revision = 0  # grows whenever the model may have changed
        self.counts, self.complaints = Counts(), Complaints()
        self._send, self._create, self._pack = send, create, messages.packer().pack
        self.std, self._policy = policy.std, policy
        self._latencies = new_latencies()
        self._label_time = inf  # of the last label that the model was given

    def adopt(self, model: Model) -> None:
        """Raises SettingError, and keeps the running model, if this one misfits the options."""
        if self.std and not hasattr(model, "std"):
            raise SettingError(
                "--std needs a model with error bars, such as an AdaptiveLLM, but this is a "
                f"{type(model).__name__}"
            )
        for line in self._policy.apply_to(model, self.model):
            log.warning("%s", line)
        self.model, self.revision, self._settings = model, self.revision + 1, settings_of(model)
        if self._settings:
            log.info("the model runs with %s", self._settings)
        self.learns = isinstance(model, Learner)
        self.needs_no_label = isinstance(model, Learner) and model.n_labels == 0
        self.residuals = Residuals(model.n_outputs)
        self.has_dt = "dt" in self._settings
        # Whether `learn` has more to do than to train or to count.
        self.is_timed = self.has_dt or "learn_within" in self._settings
        self._gates_by_clock = self.is_timed and not self.has_dt
        self._can_hold, self._is_holding = hasattr(model.state, "n_held"), False
        self._n_held = model.state.n_held if self._can_hold else 0
        # Whether an answer is only numbers, which `relay` can write.
        self.is_plain = not model.describe(np.zeros(model.n_outputs))
        self.relay = relaying(model.state)
        self._at_x, self._at_query, self._deviation = np.empty((3, model.n_outputs))

    def start(self, n_inputs: int, n_outputs: int) -> None:
        """Make a new model of the widths that the first messages had."""
        self.adopt(self._create(n_inputs, n_outputs))
        log.info("started a new %r", self.model)

    def bind_names(self, inputs: Names, outputs: Names) -> None:
        known = self.model.input_names, self.model.output_names
        self.model.bind_names(inputs, outputs)
        self.revision += known != (self.model.input_names, self.model.output_names)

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
        if self.has_dt:
            reply["disturbance"] = model.state.disturbance.tolist()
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
        """Whether `learn` would only train the model and call `count_learned`."""
        return self.learns and allowed and not self.frozen and not self._gates_by_clock

    def learn(self, x: Floats, label: Floats, t: float, allowed: bool) -> None:
        if not self.learns:
            return
        if self.frozen or not allowed:
            self.counts.held += 1
            if self.has_dt:
                self.model.observe(x, label)
                self.revision += 1
            return
        if self._gates_by_clock:
            self.model.state.elapsed = min(max(ELAPSED[0], t - self._label_time), ELAPSED[1])
            self._label_time = t
        self.model.train(x, label)
        self.count_learned(1)

    def count_learned(self, n_labels: int) -> None:
        """Count the labels that the model has just been given, as trained or as held by it."""
        counts = self.counts
        counts.trained += n_labels
        self.revision += n_labels
        if not self._can_hold:
            return
        before, self._n_held = self._n_held, self.model.state.n_held
        # A young model may throw away earlier labels too, even some from before this node began.
        if held := min(self._n_held - before, counts.trained):
            counts.trained -= held
            counts.held += held
            if not self._is_holding:
                cause = "they lie far outside the range that it has seen"
                cause += ", or beyond --learn-within" * ("learn_within" in self._settings)
                self.complaints.report("the model holds samples back", cause)
        self._is_holding = held > 0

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
            status |= self._settings | self.residuals.summary()
        return status | latency_summary(self._latencies, self.counts.predicted)
