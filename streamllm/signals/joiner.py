"""Messages in, samples out."""

import math
from dataclasses import dataclass
from fnmatch import fnmatchcase
from struct import Struct
from typing import Any

from streamllm.compiled.join import JOINED, NOTHING, STALE
from streamllm.compiled.join_entry import compiled_for, join_accept, join_label, join_sample
from streamllm.errors import SettingError
from streamllm.signals.fields import Picker, joint_names, leaves, seconds
from streamllm.signals.grammar import Selections, fields_of, listing, select, split_topic
from streamllm.signals.layout import Column, join_state, names_in_role, why_stale
from streamllm.signals.values import NUMBERS, SignalError, check_numbers


@dataclass(slots=True)
class Topic:
    """One selected topic. It has a picker from its first usable message on."""

    name: str
    index: int
    picker: Picker | None = None
    pack: Any = None
    offset: int = 0
    complaint: str | None = None


class Joiner:
    """Picks the selected values out of messages, and joins them in time.

    `x`, `query`, `label_x` and `label_y` are buffers that the next call overwrites, and that are
    replaced when a topic's first message arrives. A label waits for the inputs of its time when
    there is a time field, or `patient` is set because arrival times can tie, as in a log.
    """

    def __init__(self, selections: Selections, patient: bool = False) -> None:
        self._selections, self._terms = selections, selections.terms()
        self._topics: dict[str, Topic] = {}
        self._roles: dict[str, list[int]] = {}
        for role in ("x", "y", "query", "learn-if"):
            names = [split_topic(term.text)[0] for term in self._terms[role]]
            for name in names:
                self._topics.setdefault(name, Topic(name, len(self._topics)))
            self._roles[role] = [self._topics[name].index for name in names]
        self._by_spelling = self._topics | {f"/{name}": t for name, t in self._topics.items()}
        self.topics = tuple(self._by_spelling)

        field, self._unit = selections.clock()
        self._time_field = field
        if field and split_topic(field)[0] in self._topics:
            field = field.lstrip("/").removeprefix(split_topic(field)[1])
        self._time_path = field.split(".") if field else []
        self._hurry = not (field or patient)

        self._columns: list[Column] = []
        self._state = state = join_state([], self._roles, selections.max_age)
        self._adopt([])
        self._accept = compiled_for(join_accept, state, 0, 0.0)
        self._sample = compiled_for(join_sample, state)
        self._label = compiled_for(join_label, state, False)
        self.t, self.stale, self.may_learn = -math.inf, 0, False
        self.first_stale: tuple[float, str] | None = None  # the first stale label's time, and why

    def push(self, topic: str, message: dict[Any, Any], arrival: float) -> bool:
        """Take a message. True if it is on the first topic, so that a prediction is due."""
        if (source := self._by_spelling.get(topic)) is None:
            return False
        try:
            t = self._time(source, message) if self._time_path else arrival
            values = self._read(source, source.picker or self._bind(source, message), message)
        except SignalError as error:
            if self._is_about_other_joints(source, message):
                source.complaint = source.complaint or str(error)
                return False
            source.complaint = str(error)
            raise
        source.pack(self._incoming, source.offset, *values)
        self._accept(self._state, source.index, t)
        if source.index:
            return False
        self.t = t
        return True

    def sample(self) -> bool:
        """Fill `x` and `query` for the first topic's newest message. False if it is stale."""
        if self._sample(self._state):
            return True
        self.stale += 1
        return False

    def label(self, flush: bool = False) -> bool:
        """Fill `label_x` and `label_y` with the next label. With `flush`, none waits any longer."""
        while (verdict := self._label(self._state, flush or self._hurry)) == STALE:
            self.stale += 1
            if self.first_stale is None:
                self.first_stale = self.label_t, self.why_stale()
        self.may_learn = verdict == JOINED
        return verdict != NOTHING

    @property
    def label_t(self) -> float:
        return self._state.label_t

    def why_stale(self) -> str:
        """The cause, straight after a sample was stale."""
        topic, max_age = list(self._topics)[self._state.stale_topic], self._selections.max_age
        return why_stale(self._columns, self._state.stale_column, topic, max_age)

    def missing(self) -> list[str]:
        """A line for each topic that has not yet brought its selected fields."""
        heard = [name for name, topic in self._topics.items() if topic.picker or topic.complaint]
        return [
            topic.complaint
            or f"{', '.join(self._texts(topic))} never arrived: no message on the topic "
            f"{name!r}; messages came on {listing(heard)}"
            for name, topic in self._topics.items()
            if topic.picker is None
        ]

    def _texts(self, topic: Topic) -> list[str]:
        texts = [term.text for terms in self._terms.values() for term in terms]
        return [text for text in dict.fromkeys(texts) if split_topic(text)[0] == topic.name]

    def _time(self, topic: Topic, message: dict[Any, Any]) -> float:
        value: Any = message
        try:
            for key in self._time_path:
                value = value[key]
        except (LookupError, TypeError):
            if self._time_field in message:  # a table's column, whose name may have dots
                return seconds(message[self._time_field], self._unit, topic.name)
            if not any(topic.index in self._roles[role] for role in ("x", "y", "query")):
                return self.t  # a switch seldom has a stamp
            there = listing(fields_of(list(leaves(message, ""))))
            field = ".".join(self._time_path)
            raise SignalError(f"{topic.name} has no time field {field!r}; it has {there}") from None
        return seconds(value, self._unit, topic.name)

    def _read(self, topic: Topic, picker: Picker, message: dict[Any, Any]) -> list[Any]:
        values = picker.read(message)
        if not NUMBERS.issuperset(map(type, values)):
            if topic.index in self._roles["learn-if"] and type(values[0]) is bool:
                values[0] = int(values[0])
            check_numbers(values, picker.names)
        return values

    def _bind(self, topic: Topic, message: dict[Any, Any]) -> Picker:
        """Learn the topic's widths from this message, if it has everything that is selected."""
        prefix = split_topic(self._texts(topic)[0])[1]
        names, columns = list(leaves(message, prefix)), []
        try:
            for role, terms in self._terms.items():
                for rank, term in enumerate(terms):
                    if self._roles[role][rank] == topic.index:
                        sources = [names[i] for i in select(term.text, names)]
                        columns += [Column(role, rank, term, topic.index, s) for s in sources]
            picker = Picker([column.source for column in columns], message, prefix)
            self._read(topic, picker, message)
            offset = 8 * len(self._columns)
            self._adopt(self._columns + columns)
        except SettingError as error:
            there = listing(fields_of(names))
            cause = str(error) if there in str(error) else f"{error} (it brought {there})"
            raise SignalError(f"topic {topic.name}: {cause}") from None
        topic.picker, topic.offset = picker, offset
        topic.pack = Struct(f"{len(columns)}d").pack_into
        return picker

    def _adopt(self, columns: list[Column]) -> None:
        state = join_state(columns, self._roles, self._selections.max_age)
        bound = {column.topic for column in columns}
        x, y, query = (
            names_in_role(columns, role) if bound.issuperset(self._roles[role]) else ()
            for role in ("x", "y", "query")
        )
        if x and query and len(query) != len(x):
            raise SettingError(f"--query has {len(query)} values, but --x has {len(x)}")
        state.carry_on(self._state)
        self._state, self._columns, self._incoming = state, columns, state.incoming.data
        self.x, self.label_x, self.label_y = state.x, state.label_x, state.label_y
        self.query = state.query if self._terms["query"] else state.x
        self.input_names, self.output_names = x or None, y or None

    def _is_about_other_joints(self, topic: Topic, message: dict[Any, Any]) -> bool:
        """A gripper may share the arm's topic. That is no fault if joints are picked by name."""
        picks = [text.rpartition("[")[2] for text in self._texts(topic) if text.endswith("]")]
        if not any(character.isalpha() for pick in picks for character in pick):
            return False
        joints = joint_names(message)
        wanted = [pick.strip() for text in picks for pick in text[:-1].split(",")]
        return bool(joints) and not any(fnmatchcase(j, pick) for j in joints for pick in wanted)
