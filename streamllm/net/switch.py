"""`--learn-if` for samples that the joining rule has no labels to decide for."""

from streamllm.errors import SettingError
from streamllm.net.messages import Message
from streamllm.signals import SignalError
from streamllm.signals.fields import Picker, leaves
from streamllm.signals.grammar import listing, select, split_topic
from streamllm.signals.values import check_numbers


class Switch:
    """Holds one field's last value, and is off until that arrives. With no field, it is on."""

    def __init__(self, field: str | None) -> None:
        self.on = field is None
        self._field = field or ""
        topic, self._prefix = split_topic(self._field)
        self.topics = (topic, f"/{topic}") if field else ()
        self._picker: Picker | None = None

    def push(self, message: Message) -> None:
        self.on = False  # also if this message turns out to lack the field
        self._picker = self._picker or self._find(message)
        [value] = self._picker.read(message)
        if type(value) is not bool:
            check_numbers([value], [self._field])
        self.on = abs(value) > 0

    def missing(self) -> list[str]:
        waits = self.topics and self._picker is None
        return [f"{self._field} never arrived, so nothing is learned"] if waits else []

    def _find(self, message: Message) -> Picker:
        names = list(leaves(message, self._prefix))
        try:
            chosen = [names[i] for i in select(self._field, names)]
        except SettingError as error:
            raise SignalError(f"--learn-if: {error}") from None
        if len(chosen) != 1:
            raise SignalError(f"--learn-if must be one value, but is {listing(chosen)}")
        return Picker(chosen, message, self._prefix)
