"""Messages in, samples out."""

import math
from struct import Struct
from typing import Any

from streamllm.compiled.join import JOINED, NOTHING, STALE
from streamllm.compiled.join_entry import compiled_for, join_accept, join_label, join_sample
from streamllm.errors import SettingError
from streamllm.signals.fields import AbsentError, Picker, leaves, seconds
from streamllm.signals.grammar import Selections, fields_of, listing, split_topic
from streamllm.signals.layout import Column, join_state, names_in_role, why_stale
from streamllm.signals.source import Choice, Source
from streamllm.signals.values import SignalError


class Joiner:
    """Picks the selected values out of messages, and joins them in time.

    `x`, `query`, `label_x` and `label_y` are buffers that the next call overwrites, and that are
    replaced when a topic's first message arrives. A label waits for the inputs of its time when
    there is a time field, or `patient` is set because arrival times can tie, as in a log.
    """

    def __init__(self, selections: Selections, patient: bool = False) -> None:
        self._selections, self._terms = selections, selections.terms()
        topic_of = {
            role: [split_topic(term.text)[0] for term in self._terms[role]]
            for role in ("x", "y", "query", "learn-if")
        }
        self._topics = list(dict.fromkeys(name for names in topic_of.values() for name in names))
        self._roles = {role: [*map(self._topics.index, names)] for role, names in topic_of.items()}
        self._sources, self._optional_label = self._plan_sources()
        self._by_spelling = {
            mark + source.topic: source for mark in ("", "/") for source in self._sources
        }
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
        self._accept = compiled_for(join_accept, state, 0, 0.0, True)
        self._sample = compiled_for(join_sample, state)
        self._label = compiled_for(join_label, state, False)
        self.t, self.stale, self.unlabelled, self.may_learn = -math.inf, 0, 0, False
        self.first_stale: tuple[float, str] | None = None  # the first stale label's time, and why

    def push(self, topic: str, message: dict[Any, Any], arrival: float) -> bool:
        """Take a message. True if it is on the first topic, so that a prediction is due."""
        if (source := self._by_spelling.get(topic)) is None:
            return False
        try:
            t = self._time(source, message) if self._time_path else arrival
            values = source.read(source.picker or self._bind(source, message), message)
            label = self._optional_label
            labelled = not label or label.index != source.index or self._take_label(label, message)
        except SignalError as error:
            if source.is_about_other_joints(message):
                source.complaint = source.complaint or str(error)
                return False
            source.complaint = str(error)
            raise
        source.pack(self._incoming, source.offset, *values)
        self._accept(self._state, source.index, t, labelled)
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
        topic, max_age = self._topics[self._state.stale_topic], self._selections.max_age
        return why_stale(self._columns, self._state.stale_column, topic, max_age)

    def complain(self, topic: str, reason: str) -> None:
        """Note, for `missing`, why a message that did arrive could not be pushed."""
        if source := self._by_spelling.get(topic):
            source.complaint = reason

    def missing(self) -> list[str]:
        """A line for each topic that has not yet brought its selected fields."""
        heard = [source.topic for source in self._sources if source.picker or source.complaint]
        sources, label = self._sources, self._optional_label
        if label and sources[label.index].picker:
            sources = [*sources, label]
        return [
            source.complaint
            or f"{', '.join(source.texts)} never arrived: no message on the topic "
            f"{source.topic!r}; messages came on {listing(heard)}"
            for source in sources
            if source.picker is None
        ]

    def _plan_sources(self) -> tuple[list[Source], Source | None]:
        """One for each topic, and one for a label that shares its topic with inputs."""
        chosen: dict[int, list[Choice]] = {index: [] for index in range(len(self._topics))}
        label: list[Choice] = []
        roles = self._roles
        for role, terms in self._terms.items():
            for rank, (index, term) in enumerate(zip(roles[role], terms, strict=True)):
                shares = role == "y" and index == roles["y"][0] in roles["x"] + roles["query"]
                (label if shares else chosen[index]).append((role, rank, term))
        sources = [Source(index, choices) for index, choices in chosen.items()]
        return sources, Source(roles["y"][0], label) if label else None

    def _time(self, source: Source, message: dict[Any, Any]) -> float:
        value: Any = message
        try:
            for key in self._time_path:
                value = value[key]
        except (LookupError, TypeError):
            if self._time_field in message:  # a table's column, whose name may have dots
                return seconds(message[self._time_field], self._unit, source.topic)
            if source.roles == {"learn-if"}:
                return self.t  # a switch seldom has a stamp
            there = listing(fields_of(list(leaves(message, ""))))
            field = ".".join(self._time_path)
            raise SignalError(
                f"{source.topic} has no time field {field!r}; it has {there}"
            ) from None
        return seconds(value, self._unit, source.topic)

    def _take_label(self, label: Source, message: dict[Any, Any]) -> bool:
        """False if the message brings only its inputs."""
        try:
            values = label.read(label.picker or self._bind(label, message), message)
        except SignalError as error:
            label.complaint = str(error)
            if not isinstance(error, AbsentError):
                raise
            if label.picker:
                gap = [math.nan] * len(label.picker.names)  # which d() passes over
                label.pack(self._incoming, label.offset, *gap)
            self.unlabelled += 1
            return False
        label.pack(self._incoming, label.offset, *values)
        return True

    def _bind(self, source: Source, message: dict[Any, Any]) -> Picker:
        columns, picker = source.find(message)
        offset = 8 * len(self._columns)
        try:
            self._adopt(self._columns + columns)
        except SettingError as error:
            raise SignalError(f"topic {source.topic}: {error}") from None
        source.picker, source.offset = picker, offset
        source.pack = Struct(f"{len(columns)}d").pack_into
        return picker

    def _adopt(self, columns: list[Column]) -> None:
        """Move to a state with these columns, of which the present ones are the first."""
        found = {(column.role, column.rank) for column in columns}
        x, y, query = (
            names_in_role(columns, role)
            if all((role, rank) in found for rank in range(len(self._terms[role])))
            else ()
            for role in ("x", "y", "query")
        )
        if x and query and len(query) != len(x):
            raise SettingError(f"--query has {len(query)} values, but --x has {len(x)}")
        state = join_state(columns, self._roles, self._selections.max_age)
        state.carry_on(self._state)
        self._state, self._columns, self._incoming = state, columns, state.incoming.data
        self.x, self.label_x, self.label_y = state.x, state.label_x, state.label_y
        self.query = state.query if self._terms["query"] else state.x
        self.input_names, self.output_names = x or None, y or None
