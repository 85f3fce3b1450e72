"""The selected fields of one topic, and reading them from its messages."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from streamllm.errors import SettingError
from streamllm.signals.fields import AbsentError, Picker, joint_names, leaves
from streamllm.signals.grammar import NoMatchError, Term, fields_of, listing, select, split_topic
from streamllm.signals.layout import Column
from streamllm.signals.values import NUMBERS, SignalError, check_numbers

Choice = tuple[str, int, Term]  # a role, a place among that role's terms, and the term there


class Source:
    """Fields that arrive together. Their widths come from the first message that has them all."""

    def __init__(self, index: int, choices: Sequence[Choice]) -> None:
        self.index, self._choices = index, choices
        self.texts = list(dict.fromkeys(term.text for *_, term in choices))
        self.topic, self._prefix = split_topic(self.texts[0])
        self.roles = {role for role, *_ in choices}
        self.picker: Picker | None = None
        self.pack: Callable[..., None]  # writes its values as float64, which belong at `offset`
        self.offset = 0
        self.complaint: str | None = None  # about its last message that was not used

    def find(self, message: dict[Any, Any]) -> tuple[list[Column], Picker]:
        """What the terms mean in this message, which must be usable."""
        names = list(leaves(message, self._prefix))
        try:
            columns = [
                Column(role, rank, term, self.index, names[i])
                for role, rank, term in self._choices
                for i in select(term.text, names)
            ]
        except SettingError as error:
            there = listing(fields_of(names))
            cause = str(error) if there in str(error) else f"{error} (it brought {there})"
            kind = AbsentError if isinstance(error, NoMatchError) else SignalError
            raise kind(f"topic {self.topic}: {cause}") from None
        picker = Picker([column.source for column in columns], message, self._prefix)
        self.read(picker, message)
        return columns, picker

    def read(self, picker: Picker, message: dict[Any, Any]) -> list[Any]:
        values = picker.read(message)
        if not NUMBERS.issuperset(map(type, values)):
            if "learn-if" in self.roles and type(values[0]) is bool:
                values[0] = int(values[0])
            check_numbers(values, picker.names)
        return values

    def is_about_other_joints(self, message: dict[Any, Any]) -> bool:
        """A gripper may share the arm's topic. That is no fault if joints are picked by name."""
        picks = [text.rpartition("[")[2] for text in self.texts if text.endswith("]")]
        if not any(character.isalpha() for pick in picks for character in pick):
            return False
        joints = joint_names(message)
        wanted = [pick.strip() for text in picks for pick in text[:-1].split(",")]
        return bool(joints) and not any(fnmatchcase(j, pick) for j in joints for pick in wanted)
