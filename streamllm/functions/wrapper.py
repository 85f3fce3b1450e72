"""What the function objects that hold another one share."""

import copy
from typing import Any

from streamllm.errors import NotInitializedError, SettingError
from streamllm.functions.base import Function
from streamllm.model import Model

MAX_NESTING = 8


class Wrapper(Function):
    """Holds a function object, or a copy of a learner as it was."""

    @property
    def function(self) -> Any:
        """A learner comes as a new copy, which may be trained."""
        return self._inner if isinstance(self._inner, Function) else copy.deepcopy(self._inner)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"function": self._inner.summary()}

    def _wrap(self, function: Model) -> dict[str, Any]:
        """Take the function. Returns its fields of the state."""
        if not isinstance(function, Model):
            raise SettingError(f"function is {function!r}, but must be a function object or model")
        self._nesting: int = getattr(function, "_nesting", 0) + 1
        if self._nesting > MAX_NESTING:
            raise SettingError(f"function objects may nest {MAX_NESTING} deep, and no deeper")
        if not isinstance(function, Function):
            function = copy.deepcopy(function)
            try:
                function.apply([0.0] * function.n_inputs)
            except NotInitializedError as error:
                raise NotInitializedError(f"{error}, and wrap it when it has learned") from None
        self._inner, self.input_names = function, function.input_names
        sizes = {"n_inputs": function.n_inputs, "n_outputs": function.n_outputs}
        return {**sizes, "function": function.state}
