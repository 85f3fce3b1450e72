"""`f(x)`: a plain number, or a label, for one sample."""

from typing import Any

from streamllm.compiled.functions.entry import calling
from streamllm.compiled.protocol import ModelState
from streamllm.model import Model


class CallableModel(Model):
    """A model whose call gives a number or a label, where `apply` would give an array."""

    _gives_array = False
    _choices: Any = None  # an array of labels, if the first output is an index into it

    def __init__(self, state: ModelState) -> None:
        super().__init__(state)
        self._first_output = None if self._gives_array else calling(state)
        self._choices = self._choices  # Python finds an instance's own attribute sooner

    def __call__(self, x: Any) -> Any:
        """The value for one sample, or an array of the values for the rows of a batch."""
        first_output = self._first_output
        if first_output is None:
            return self.apply(x)
        value = first_output(self.state, x)
        if value != value:
            return self._call(x)
        return value if self._choices is None else self._choices.item(int(value))

    def _call(self, x: Any) -> Any:
        """For a batch, and for a sample that must be converted or refused."""
        first = self.apply(x)[..., 0]
        if self._choices is None:
            return first if first.ndim else first.item()
        return self._choices[first.astype(int)] if first.ndim else self._choices.item(int(first))
