"""What a model's State provides. Its methods get checked, contiguous, separate float64 arrays."""

from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.flags import Flags
from streamllm.compiled.seqlock import SharedState

Floats: TypeAlias = NDArray[np.float64]
Blocks: TypeAlias = Any  # an array of Lanes, indexed by block first; in Python, a LaneArray

MAX_WIDTH = 65_536  # of a sample, which is copied to the stack


class Train(Flags):
    """Which parts of an `LLM` a training step changes. Other learners train as a whole."""

    CENTERS = 1
    SIGMAS = 2
    OUTPUTS = 4
    MATRICES = 8
    ALL = 15


class ModelState(State):
    n_inputs: int
    n_outputs: int

    @inline
    def is_initialized(self) -> bool:
        return True

    def predict(self, x: Floats, out: Floats) -> None:
        """out = f(x). Writes nothing to the state."""
        raise NotImplementedError

    @inline
    def assess(self, x: Floats, out: Floats) -> None:
        """out = (each output's std, novelty), if the model has error bars."""

    @inline
    def learn_row(self, row: Floats) -> None:
        """Learn the x and y that `row` starts with, if the model learns."""


class LearnerState(ModelState, SharedState):
    """A learner defines `learn` and perhaps `step`. Every interface calls the `atomic_` ones."""

    fixed: ClassVar[tuple[str, ...]] = ("n_inputs", "n_outputs")
    n_labels: int  # n_outputs, or 0 for a learner that needs no labels

    def learn(self, x: Floats, y: Floats, flags: int) -> None:
        """Learn one sample."""
        raise NotImplementedError

    @inline
    def learn_row(self, row: Floats) -> None:
        self.atomic_learn(row[: self.n_inputs], row[self.n_inputs :][: self.n_labels], ALL)

    @inline
    def step(self, x: Floats, y: Floats, out: Floats) -> None:
        """Predict, then learn. An override may share work between the two, with the same bits."""
        self.predict(x, out)
        self.learn(x, y, ALL)

    @inline
    def atomic_learn(self, x: Floats, y: Floats, flags: int) -> None:
        self.lock()
        self.learn(x, y, flags)
        self.unlock()

    @inline
    def atomic_step(self, x: Floats, y: Floats, out: Floats) -> None:
        self.lock()
        self.step(x, y, out)
        self.unlock()


CENTERS, SIGMAS, OUTPUTS, MATRICES = (flag.value for flag in Train)
ALL = Train.ALL.value
OBSERVE = ALL + 1  # As flags, this makes an AdaptiveLLM update its disturbance and learn nothing.
