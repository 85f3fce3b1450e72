"""`--learn-within`: telling a push from the model's own error."""

import math
from copy import deepcopy
from typing import Any

import numpy as np

from streamllm.compiled.protocol import Floats

MEMORY = 10.0  # seconds over which the usual error is averaged
WIDENING = 5.0  # seconds of holding in which a squared deviation grows e-fold
LOOK_BACK = 1.0  # seconds of learning between two copies of the model
CONFIRM = 0.05  # seconds beyond the earlier model's bound that make a push, not an outlier
STEPS = 1e-4, 1.0  # the seconds that one label stands for: a pause is not time spent holding


class Bound:
    """K deviations around a model's predictions.

    A model that is held cannot get better, so its error bars alone would lock it out wherever it
    first fell behind. Three things prevent that: there is no bound on unknown ground; a deviation
    is never less than the usual error; and that grows for as long as labels are beyond the bound.

    A residual counts (1 - novelty) ** `fading` times, so less towards the edge of known ground.
    The first `trial` seconds only measure the usual error.
    """

    def __init__(self, n_outputs: int, k: float, fading: int = 0, trial: float = 0.0) -> None:
        self._k2, self._fading, self._trial = k * k, fading, trial
        self._seen = 0.0  # seconds
        self._out = np.empty(n_outputs)
        self._usual = [0.0] * n_outputs  # a mean of squared residuals

    def is_exceeded(self, model: Any, x: Floats, label: Floats, elapsed: float) -> bool:
        if (novelty := model.novelty(x)) > 1:
            return False
        self._seen += elapsed
        usual, beyond = self._usual, False
        residual = label - model.apply(x, self._out)
        squares = np.square(residual * (1 - novelty) ** self._fading).tolist()
        for k, std in enumerate(model.std(x, self._out).tolist()):
            variance = max(std * std, usual[k])
            if squares[k] > self._k2 * variance and self._seen > self._trial:
                usual[k], beyond = variance * (1 + elapsed / WIDENING), True
        if not beyond:
            for k, square in enumerate(squares):
                usual[k] += (square - usual[k]) * elapsed / min(self._seen, MEMORY)
        return beyond


class Gate:
    """Holds a label whose residual is beyond K deviations, in any output.

    A model follows a push that builds up slowly, and its residual stays small. So each label is
    also shown to a copy from before the last second or two of learning. If they stay beyond that
    copy's bound, the model goes back to the copy.
    """

    def __init__(self, model: Any, k: float) -> None:
        self._model, self._earlier, self._recent = model, deepcopy(model), deepcopy(model)
        self._bound = Bound(model.n_outputs, k)
        # Where the robot has moved on since, the copy's error is no sign of a push.
        self._earlier_bound = Bound(model.n_outputs, k, fading=2, trial=3 * LOOK_BACK)
        self._then = math.inf
        self._pushed_for = self._learned_for = 0.0
        self._has_learned = False  # since it last went back
        self.n_undone = 0

    def holds(self, x: Floats, label: Floats, now: float) -> bool:
        """Whether the label is held. If not, the caller learns it."""
        elapsed, self._then = min(max(STEPS[0], now - self._then), STEPS[1]), now
        sudden = self._bound.is_exceeded(self._model, x, label, elapsed)
        gradual = self._earlier_bound.is_exceeded(self._earlier, x, label, elapsed)
        self._pushed_for = self._pushed_for + min(elapsed, CONFIRM / 2) if gradual else 0.0
        if self._pushed_for > CONFIRM:
            self._undo()
            return True
        if not sudden:
            self._keep_copies(elapsed)
        return sudden

    def _keep_copies(self, elapsed: float) -> None:
        if self._learned_for >= LOOK_BACK:
            self._earlier, self._recent, self._learned_for = self._recent, self._earlier, 0.0
            self._recent.state.assign(self._model.state)
        self._learned_for += elapsed
        self._has_learned = True

    def _undo(self) -> None:
        if not self._has_learned:
            return
        for name in self._model.rates:
            setattr(self._earlier, name, getattr(self._model, name))
        self._model.state.assign(self._earlier.state)
        self._recent.state.assign(self._earlier.state)
        self._learned_for, self._has_learned = 0.0, False
        self.n_undone += 1
