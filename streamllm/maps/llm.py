"""`LLM`: the classic Local Linear Map, with hand-set units, widths and rates."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamllm import checks
from streamllm.compiled import entry
from streamllm.compiled.llm.state import LLMState, per_unit
from streamllm.compiled.protocol import ALL, Floats, Train
from streamllm.compiled.runtime.blocks import unit_view
from streamllm.errors import SampleError, SettingError
from streamllm.maps import batch_fit, llm_units
from streamllm.maps.base import LocalLinearMap, Rate, Units, check_capacity, check_widths
from streamllm.maps.llm_units import DEFAULTS, LLMUnit, read_parts, write_parts

REFINEMENTS = 5  # of the least squares fit. More gain little, and cost the units their locality.


class LLM(LocalLinearMap):
    """f(x) = sum_i g_i(x) (w_i + A_i (x - c_i)), with Gaussian gates g, learned by gradient steps.

    Give `n_units` and `ranges` to start as `init_uniform` does, or call one of the `init_` methods
    or `fit` later. Each of them replaces `state`, and keeps the rates.

    covariance: "diagonal", or "full" for gates that can lie along correlated inputs.
    slope_norm: divide the slope step by the "length" of x - c, or by its "squared" length.
    """

    state: LLMState
    rates = ("epsilon_in", "epsilon_out", "epsilon_a", "epsilon_sigma")
    epsilon_in = Rate("How fast centres move to the samples.")
    epsilon_out = Rate("How fast offsets follow the error.")
    epsilon_a = Rate("How fast slopes follow the error.")
    epsilon_sigma = Rate("How fast widths follow the samples' spread.")

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        n_units: int | None = None,
        ranges: ArrayLike | None = None,
        variance: ArrayLike = 1.0,
        seed: int | None = 0,
        *,
        covariance: str = "diagonal",
        slope_norm: str = "length",
        softmax: bool = True,
    ) -> None:
        n_inputs, n_outputs = check_widths(n_inputs, n_outputs)
        self._covariance = checks.one_of("covariance", covariance, "diagonal", "full")
        self._n_couplings = n_inputs * (n_inputs - 1) // 2 if covariance == "full" else 0
        floor = np.ones(n_inputs)
        super().__init__(llm_units.new_state(0, n_outputs, self._n_couplings, floor, DEFAULTS))
        self.slope_norm, self.softmax = slope_norm, softmax
        if n_units is not None and ranges is not None:
            self.init_uniform(n_units, ranges, variance, seed)
        elif n_units is not None or ranges is not None:
            raise SettingError("n_units and ranges go together: give both, or neither")

    @property
    def covariance(self) -> str:
        return self._covariance

    @property
    def softmax(self) -> bool:
        """Whether the gates are normalised to sum to 1."""
        return bool(self.state.softmax)

    @softmax.setter
    def softmax(self, enabled: bool) -> None:
        if enabled not in (True, False):
            raise SettingError(f"softmax is {enabled!r}, but must be True or False")
        self.state.softmax = enabled

    @property
    def slope_norm(self) -> str:
        return "squared" if self.state.squared_slope_norm else "length"

    @slope_norm.setter
    def slope_norm(self, norm: str) -> None:
        checks.one_of("slope_norm", norm, "length", "squared")
        self.state.squared_slope_norm = norm == "squared"

    @property
    def units(self) -> Units[LLMUnit]:
        return Units(self, LLMUnit)

    def init_centers(self, centers: ArrayLike, variance: ArrayLike = 1.0) -> None:
        """A unit that answers 0 at each row of `centers`; one `variance`, or one per input."""
        centers = checks.floats("centers", centers)
        centers = centers[:, None] if centers.ndim == self.n_inputs == 1 else centers
        centers = checks.parameter("centers", centers, (None, self.n_inputs))
        variance = llm_units.check_variance(variance, self.n_inputs)
        self._start(len(centers), llm_units.FLOOR * variance)
        write_parts(self.state, center=centers, variance=np.tile(variance, (len(centers), 1)))

    def init_uniform(
        self, n_units: int, ranges: ArrayLike, variance: ArrayLike = 1.0, seed: int | None = 0
    ) -> None:
        """Centres drawn uniformly from `ranges`, which has a (low, high) for each input."""
        low, high = checks.parameter("ranges", ranges, (self.n_inputs, 2)).T
        for j in np.flatnonzero(low > high):
            raise SettingError(f"ranges[{j}] is ({low[j]}, {high[j]}), but must be (low, high)")
        shape = self._check_capacity(n_units), self.n_inputs
        self.init_centers(np.random.default_rng(seed).uniform(low, high, shape), variance)

    def init_kmeans(self, X: ArrayLike, n_units: int | None = None, seed: int | None = 0) -> None:
        """Centres and widths from the clusters of `X`. By default, as many units as now."""
        data = self._data(X, n_units)
        self._place(data, batch_fit.kmeans(data, np.random.default_rng(seed)))

    def fit(
        self,
        X: ArrayLike,
        Y: ArrayLike,
        n_units: int | None = None,
        seed: int | None = 0,
        iterations: int = 10,
    ) -> Self:
        """Start afresh: `init_kmeans`, some `iterations` of EM, then weighted least squares."""
        data = self._data(X, n_units)
        Y = checks.labels(Y, data.x, self.n_outputs)
        checks.require_finite("Y", Y, SampleError)
        iterations = checks.whole_number("iterations", iterations, 0, 10_000)
        read = entry.reading(self.state, "log_activations", per_unit)

        def log_activations(rows: slice) -> Floats:
            return self._evaluate(read, data.x[rows], None, (self.n_units,))

        def responsibilities(rows: slice) -> Floats:
            return batch_fit.softmax(log_prior + log_activations(rows))

        log_prior = self._place(data, batch_fit.kmeans(data, np.random.default_rng(seed)))
        for _ in range(iterations):
            log_prior = self._place(data, responsibilities)
        # A row lies at a squared distance of about n_inputs from its own Gaussian, where gates
        # this narrow would switch rather than blend, and unnormalised ones would leave gaps.
        gate, widening = (batch_fit.softmax, 1) if self.softmax else (np.exp, 4)
        parts = read_parts(self.state)
        write_parts(self.state, variance=parts["variance"] * self.n_inputs * widening)
        solve = batch_fit.corrections(data, lambda r: gate(log_activations(r)), parts["center"])
        for _ in range(REFINEMENTS):
            (offset, slope), parts = solve(self.error(data.x, Y)), read_parts(self.state)
            write_parts(self.state, offset=parts["offset"] + offset, slope=parts["slope"] + slope)
        return self

    def train(self, x: ArrayLike, y: ArrayLike, flags: int = Train.ALL) -> None:
        """Learn one sample, or rows in order, changing only the parts in `flags`."""
        if not (isinstance(flags, int) and 0 <= flags <= ALL):
            flags = checks.whole_number("flags", flags, 0, ALL)
        if self._learn(self.state, x, y, None, entry.TRAIN_ONLY, flags):
            self._run(x, y, None, entry.TRAIN_ONLY, flags)

    def train_centers(self, x: ArrayLike) -> None:
        self._train_unlabelled(x, Train.CENTERS)

    def train_sigmas(self, x: ArrayLike) -> None:
        self._train_unlabelled(x, Train.SIGMAS)

    def train_outputs(self, x: ArrayLike, y: ArrayLike) -> None:
        self.train(x, y, Train.OUTPUTS)

    def train_matrices(self, x: ArrayLike, y: ArrayLike) -> None:
        self.train(x, y, Train.MATRICES)

    def to_record(self) -> dict[str, Any]:
        names = ("covariance", "slope_norm", "softmax", *self.rates)
        settings = {name: getattr(self, name) for name in names}
        return {**settings, "variance_floor": self.state.variance_floor, **read_parts(self.state)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        n_units, n_outputs, n_inputs = np.shape(record["slope"])
        model = cls(n_inputs, n_outputs, covariance=record["covariance"])
        for name in ("slope_norm", "softmax", *cls.rates):
            setattr(model, name, record[name])
        llm_units.check_record(record, model._n_couplings)
        if n_units:
            model._start(n_units, record["variance_floor"])
            write_parts(model.state, **{name: record[name] for name in llm_units.PARTS})
        return model

    def _check_capacity(self, n_units: object) -> int:
        size = (self.n_inputs + 1) * (self.n_outputs + 3) + self._n_couplings
        return check_capacity("n_units", n_units, size)

    def _start(self, n_units: int, floor: Floats) -> None:
        settings = {name: getattr(self.state, name) for name in DEFAULTS}
        sizes = self._check_capacity(n_units), self.n_outputs, self._n_couplings
        self.state = llm_units.new_state(*sizes, floor, settings)

    def _data(self, X: ArrayLike, n_units: int | None) -> batch_fit.Data:
        X = np.atleast_2d(checks.samples("X", X, self.n_inputs))
        checks.require_finite("X", X, SampleError)
        count = (self.n_units or None) if n_units is None else n_units
        return batch_fit.Data(X, self._check_capacity(count))

    def _place(self, data: batch_fit.Data, weights: batch_fit.Weights) -> Floats:
        """Start with a unit on each weighted cloud of rows. Returns their log prior densities."""
        mass, centers, covariances = batch_fit.gaussians(data, weights)
        if self._n_couplings:
            widths = llm_units.factorize(covariances)
        else:
            widths = {"variance": np.diagonal(covariances, axis1=1, axis2=2)}
        self._start(len(centers), llm_units.FLOOR * widths["variance"].min(0))
        write_parts(self.state, center=centers, **widths)
        return np.log(mass) - np.log(widths["variance"]).sum(1) / 2

    def _train_unlabelled(self, x: ArrayLike, flags: Train) -> None:
        x = checks.samples("x", x, self.n_inputs)
        self.train(x, np.zeros((*x.shape[:-1], self.n_outputs)), flags)

    def _unit_part(self, index: int, part: str) -> Floats:
        if part == "covariance":
            return llm_units.covariance_of(self.state, index)
        if part == "variance" and self._n_couplings:
            return np.diag(llm_units.covariance_of(self.state, index))
        return unit_view(getattr(self.state, part), index)
