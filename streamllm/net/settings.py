"""A node's options, and the model that they start it with."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from streamllm import snapshot
from streamllm.compiled.relay import relaying
from streamllm.errors import SettingError
from streamllm.maps.adaptive import AdaptiveLLM
from streamllm.model import Learner, Model
from streamllm.net.predictor import Policy
from streamllm.net.security import Security
from streamllm.net.store import Store
from streamllm.signals import Selections

# A stray first message must not be able to claim gigabytes.
MAX_INFERRED_INPUTS = 256


@dataclass(frozen=True, kw_only=True)
class Settings:
    """As `streamllm node --help` describes them. Without `selections`, it serves `sample`."""

    sub: tuple[str, ...]
    pub: str
    control: str | None
    security: Security
    inputs: int | None
    outputs: int | None
    max_units: int | None
    model: Path | None
    snapshot: Path | None
    snapshot_interval: float
    selections: Selections | None
    learn_if: str | None
    label_buffer: int
    policy: Policy
    latest: bool
    spin: bool

    def new_model(self, n_inputs: int, n_outputs: int) -> Model:
        self._require_widths("the data", n_inputs, n_outputs, "correct or leave out that option")
        if self.inputs is None and n_inputs > MAX_INFERRED_INPUTS:
            raise SettingError(f"{n_inputs} inputs are over {MAX_INFERRED_INPUTS}: give --inputs")
        if self.max_units is None:
            return AdaptiveLLM(n_inputs, n_outputs)
        return AdaptiveLLM(n_inputs, n_outputs, self.max_units)

    def first_model(self, store: Store | None) -> Model | None:
        """The snapshot, else --model, else a new one; None if messages must tell the widths."""
        given = self._given_model(store)
        resumed = store.load() if store else None
        model = resumed or given
        if model is None:
            if self.selections and not self.selections.y:
                raise SettingError("there is nothing to learn or apply: give --y, or --model")
            if self.inputs and self.outputs:
                return self.new_model(self.inputs, self.outputs)
            # Compile and check the options now, not in the loop.
            n_outputs = self.outputs or len(self.policy.limits or ()) or 1
            self.policy.apply_to(trial := self.new_model(self.inputs or 1, n_outputs))
            relaying(trial.state)
            return None
        if given and model.origin != given.origin:
            raise SettingError(
                f"{self.snapshot} does not descend from {self.model}: leave out --model to resume "
                "the snapshot, or move the snapshot away to start from the model"
            )
        if store and not isinstance(model, Learner):
            raise SettingError(
                f"a {type(model).__name__} does not learn: give it as --model, with no --snapshot"
            )
        remedy = "leave out that option" + ", or move the snapshot away" * bool(resumed)
        source = self.snapshot if resumed else self.model
        self._require_widths(f"the model in {source}", model.n_inputs, model.n_outputs, remedy)
        model.apply([0.0] * model.n_inputs)  # an LLM without units raises
        return model

    def _given_model(self, store: Store | None) -> Model | None:
        if self.model is None:
            return None
        if store and Path(os.path.realpath(self.model)) in (store.path, *store.generations):
            raise SettingError(
                f"--model {self.model} is never written to, but --snapshot {self.snapshot} "
                "would write there: leave out --model, or copy it elsewhere"
            )
        model = snapshot.load(self.model)
        with self.model.open("rb") as file:
            model.origin = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        return model

    def _require_widths(self, subject: str, n_inputs: int, n_outputs: int, remedy: str) -> None:
        sides = ("inputs", self.inputs, n_inputs), ("outputs", self.outputs, n_outputs)
        for side, wanted, found in sides:
            if wanted not in (None, found):
                raise SettingError(
                    f"{subject} has {found} {side}, but --{side} is {wanted}: {remedy}"
                )
