"""Learning a `DecisionFunction` or a `DistanceFunction` from a stream, on a fixed budget."""

import sys
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.functions.factor import FactorState
from streamllm.compiled.functions.span import SpanState
from streamllm.compiled.functions.trainers import KernelCentroidState, KernelRLSState
from streamllm.compiled.protocol import ALL, Floats
from streamllm.compiled.runtime.blocks import blocks_for, from_blocks, lane_zeros
from streamllm.compiled.runtime.lanes import WIDTH
from streamllm.compiled.runtime.state import require_like
from streamllm.compiled.status import LARGEST
from streamllm.functions.calls import CallableModel
from streamllm.functions.decision import DecisionFunction
from streamllm.functions.distance import DistanceFunction
from streamllm.functions.kernels import KernelLike, as_kernel
from streamllm.maps.base import Rate
from streamllm.model import Learner

MAX_INPUTS, MAX_BASIS = 4096, 4096
NO_LABELS = np.empty(0)


class KernelLearner(Learner, CallableModel):
    """Keeps at most `max_basis` samples as basis vectors. A step's time grows with their square."""

    state: SpanState
    rates = ("forgetting",)
    forgetting = Rate("The share of the past that each sample fades. Raise it if the world drifts.")
    _kind: ClassVar[type[SpanState]]
    _settings: ClassVar[tuple[str, ...]] = ("tolerance", "forgetting")
    _vectors: ClassVar[tuple[str, ...]] = ("precision", "alpha", "values")  # fields that start at 0
    _matrices: ClassVar[tuple[str, ...]] = ()
    _limits: ClassVar[Mapping[str, float]] = {}  # of a snapshot's values that may pass 1e100

    def __init__(
        self,
        n_inputs: int,
        kernel: KernelLike,
        max_basis: int,
        tolerance: float,
        forgetting: float,
        **fields: Any,
    ) -> None:
        self._kernel = as_kernel(kernel)
        n_inputs = checks.whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        slots = check_budget(max_basis) + 1
        blocks = blocks_for(slots)
        fields |= {name: lane_zeros(blocks) for name in self._vectors}
        fields |= {name: lane_zeros(blocks, slots) for name in self._matrices}
        factor = FactorState(
            size=0,
            order=np.arange(slots),
            lower=lane_zeros(blocks + 1, WIDTH * blocks + 1),
            inverse_diagonal=lane_zeros(blocks),
        )
        state = self._kind(
            n_inputs=n_inputs,
            n_outputs=1,
            kernel=self._kernel.new_state(),
            budget=slots - 1,
            tolerance=checks.number("tolerance", tolerance, 1e-6, 0.99),
            forgetting=0.0,
            n_slots=0,
            n_skipped=0,
            factor=factor,
            basis=lane_zeros(blocks, n_inputs),
            **fields,
        )
        super().__init__(state)
        self.forgetting = forgetting

    @property
    def kernel(self) -> Any:
        return self._kernel

    @property
    def max_basis(self) -> int:
        return self.state.budget

    @property
    def tolerance(self) -> float:
        return self.state.tolerance

    @property
    def n_units(self) -> int:
        return self.state.factor.size

    @property
    def n_skipped(self) -> int:
        """Samples not learned, because k(x, x) exceeded 1e60 or k was no inner product there."""
        return self.state.n_skipped

    def summary(self) -> dict[str, Any]:
        facts = {"kernel": repr(self.kernel), "max_basis": self.max_basis}
        return super().summary() | facts | {"skipped": self.n_skipped}

    def to_record(self) -> dict[str, Any]:
        return self.state.export() | {"kernel": self.kernel}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        budget, n_inputs = check_budget(record["budget"]), record["n_inputs"]
        blocks, factor = blocks_for(budget + 1), record["factor"]  # checked before memory is taken
        require_like("basis", record["basis"], float, (blocks, n_inputs, WIDTH))
        require_like("lower", factor["lower"], float, (blocks + 1, WIDTH * blocks + 1, WIDTH))
        settings = {name: record[name] for name in cls._settings}
        model = cls(n_inputs, record["kernel"], budget, **settings)
        n_slots = checks.whole_number("n_slots", record["n_slots"], 0, budget + 1)
        checks.whole_number("size", factor["size"], min(n_slots, budget), min(n_slots, budget))
        order = np.sort(factor["order"]) if n_slots > budget else factor["order"]
        if not np.array_equal(order, np.arange(budget + 1)):
            raise ValueError("order does not hold each slot once, in the order they were taken")
        for name in ("n_outputs", "n_labels"):
            checks.whole_number(name, record[name], getattr(model, name), getattr(model, name))
        checks.whole_number("n_samples", record.get("n_samples", 0), 0, sys.maxsize // 2)
        model.state.restore({**record, "kernel": model.state.kernel.export()})
        checks.require_bounded(record, cls._limits)
        if (model.state.factor.inverse_diagonal.ravel()[: model.n_units] < 1 / LARGEST).any():
            raise ValueError("inverse_diagonal is too small")
        return model

    def _expansion(self) -> dict[str, Any]:
        state = self.state
        taken = np.sort(state.factor.order[: self.n_units])
        alpha, basis = (from_blocks(part, state.n_slots) for part in (state.alpha, state.basis))
        return {"alpha": alpha[taken], "kernel": self.kernel, "basis_vectors": basis[taken]}


class KernelRLS(KernelLearner):
    """Kernel recursive least squares. While every sample is kept, it is kernel ridge regression.

    tolerance: a sample is kept if more than this share of k(x, x) is new. Lower it for more detail.
    ridge: the noise's variance, relative to the function's. Raise it if the fit follows the noise.

    With the budget spent, a sample that is more useful replaces the vector least useful of late.
    """

    state: KernelRLSState
    _kind = KernelRLSState
    _settings = (*KernelLearner._settings, "ridge")
    _vectors = (*KernelLearner._vectors, "relevance")
    _matrices = ("covariance", "prior")
    _limits: ClassVar = {"alpha": 1e200, "values": 1e250}

    def __init__(
        self,
        n_inputs: int,
        kernel: KernelLike,
        max_basis: int = 100,
        tolerance: float = 1e-3,
        forgetting: float = 0.0,
        ridge: float = 1e-3,
    ) -> None:
        fields = {"n_labels": 1, "n_replaced": 0, "ridge": checks.number("ridge", ridge, 0.0)}
        super().__init__(n_inputs, kernel, max_basis, tolerance, forgetting, **fields)

    @property
    def ridge(self) -> float:
        return self.state.ridge

    def decision_function(self) -> DecisionFunction:
        """What it has learned so far, as an immutable object."""
        function = DecisionFunction(**self._detached()._expansion())
        function.bind_names(self.input_names, self.output_names)
        return function


class KernelCentroid(KernelLearner):
    """The mean of phi(x) over a stream without labels. Its output is a sample's distance from it.

    tolerance: a sample is kept if more than this share of k(x, x) is new. Lower it for more detail.
    """

    _kind = KernelCentroidState
    _vectors = (*KernelLearner._vectors, "nugget")

    def __init__(
        self,
        n_inputs: int,
        kernel: KernelLike,
        max_basis: int = 100,
        tolerance: float = 1e-3,
        forgetting: float = 0.0,
    ) -> None:
        fields = {"n_labels": 0, "n_samples": 0, "neglected": 0.0, "squared_norm": 0.0}
        super().__init__(n_inputs, kernel, max_basis, tolerance, forgetting, **fields)

    def train(self, x: ArrayLike, y: ArrayLike = NO_LABELS) -> None:
        if self._learn(self.state, x, y, None, entry.TRAIN_ONLY, ALL):
            self._run(x, y, None, entry.TRAIN_ONLY)

    def step(self, x: ArrayLike, y: ArrayLike = NO_LABELS, out: Floats | None = None) -> Floats:
        return Learner.step(self, x, y, out)  # super() would allocate

    def replay(self, X: ArrayLike, Y: ArrayLike = NO_LABELS, delay: int = 0) -> Floats:
        return super().replay(X, Y, delay)

    def distance_function(self) -> DistanceFunction:
        """What it has learned so far, as an immutable object."""
        now = self._detached()
        record = now._expansion() | {"squared_norm": now.state.squared_norm}
        function = DistanceFunction.from_record(record)
        function.bind_names(self.input_names, self.output_names)
        return function


def check_budget(max_basis: object) -> int:
    return checks.whole_number("max_basis", max_basis, 1, MAX_BASIS)
