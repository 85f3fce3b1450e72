"""The joining rule: which values of several topics belong together. Times are in seconds.

Each topic owns some columns and keeps its last DEPTH messages in a ring. Topic 0 is the first
topic. The node feeds this one message at a time, and replay a block of a table at a time.
"""

import math
from typing import Any

import numpy as np

from streamllm.compiled.runtime import State, inline, routine
from streamllm.compiled.status import LARGEST

DEPTH = 4096
PATIENCE = 0.25  # the longest that a label waits for a slower topic
RESTART = 1.0  # a clock that steps back further than this has begun a new run
ROUNDING = 1e-6  # of a difference between two Unix times
MAX_ORDER = 2

NOTHING, JOINED, HELD, STALE = range(4)


class JoinState(State):
    """The rings, the derivative filters, and the buffers that samples are joined into.

    Per column: `topic`, and the `order` and time constant `tau` of its derivative.
    Per topic: its columns, `members[start:stop]`, and whether a prediction and a label need it.
    The switch of --learn-if is the first column of `switch_topic`.
    """

    labels_taken: int
    place: int  # of the incoming message in its log

    def __init__(self, **plan: Any) -> None:
        n_columns, n_topics = len(plan["topic"]), len(plan["prediction_needs"])
        super().__init__(
            **plan,
            incoming=np.zeros(n_columns),
            place=0,
            filters=np.full((n_columns, MAX_ORDER, 4), np.nan),
            values=np.zeros((DEPTH, n_columns)),
            times=np.zeros((DEPTH, n_topics)),
            places=np.zeros(DEPTH, np.int64),
            labelled=np.zeros(DEPTH, np.int64),
            count=np.zeros(n_topics, np.int64),
            oldest=np.zeros(n_topics, np.int64),
            slots=np.zeros(n_topics, np.int64),
            labels_taken=0,
            x=np.zeros(len(plan["x_columns"])),
            query=np.zeros(len(plan["query_columns"])),
            label_x=np.zeros(len(plan["x_columns"])),
            label_y=np.zeros(len(plan["y_columns"])),
            label_t=0.0,
            label_place=0,
            stale_topic=0,
            stale_column=-1,
        )

    def carry_on(self, earlier: "JoinState") -> None:
        """Take over the history of a state that had only the first of our columns."""
        known = len(earlier.topic)
        self.filters[:known], self.values[:, :known] = earlier.filters, earlier.values
        for name in ("times", "places", "labelled", "count", "oldest"):
            getattr(self, name)[:] = getattr(earlier, name)
        self.labels_taken, self.place = earlier.labels_taken, earlier.place

    @inline
    def newest_time(self, topic: int) -> float:
        if self.count[topic] == self.oldest[topic]:
            return -math.inf
        return self.times[(self.count[topic] - 1) % DEPTH, topic]

    @inline
    def slot_at(self, topic: int, t: float) -> int:
        """The slot of the topic's last message that is not after `t`, or -1."""
        n = self.count[topic] - 1
        while n >= max(self.oldest[topic], self.count[topic] - DEPTH):
            if self.times[n % DEPTH, topic] <= t:
                return n % DEPTH
            n -= 1
        return -1

    @routine
    def differentiate(self, column: int, stage: int, t: float, value: float) -> float:
        """rise / run, where each is a sum of steps that fades by tau / (tau + dt) a step.

        This is a first-order low-pass on the difference quotient, exact for a ramp at any spacing.
        """
        if not abs(value) <= LARGEST:
            return math.nan
        memory = self.filters[column, stage]
        dt, rise, run = t - memory[0], 0.0, 0.0
        if dt >= 0:
            fade = self.tau[column] / (self.tau[column] + dt) if dt > 0 else 1.0
            rise, run = fade * memory[2] + (value - memory[1]), fade * memory[3] + dt
        memory[0], memory[1], memory[2], memory[3] = t, value, rise, run
        return rise / run if run > 0 else math.nan

    @routine
    def restart(self, t: float) -> None:
        """Forget what the earlier run left, except that the switch keeps its position."""
        for topic in range(len(self.count)):
            if self.newest_time(topic) > t + RESTART:
                self.oldest[topic] = self.count[topic]
                if topic == self.switch_topic and not self.label_needs[topic]:
                    self.oldest[topic] -= 1
                    self.times[self.oldest[topic] % DEPTH, topic] = -math.inf

    @inline
    def accept(self, topic: int, t: float, labelled: bool) -> None:
        """Keep the topic's columns of `incoming` as its message of time `t`."""
        if t < self.newest_time(topic) - RESTART:
            self.restart(t)
        slot = self.count[topic] % DEPTH
        for i in range(self.start[topic], self.stop[topic]):
            column = self.members[i]
            value = self.incoming[column]
            for stage in range(self.order[column]):
                value = self.differentiate(column, stage, t, value)
            self.values[slot, column] = value
        self.times[slot, topic] = t
        if topic == self.label_topic:
            self.places[slot], self.labelled[slot] = self.place, labelled
        self.count[topic] += 1

    @inline
    def locate(self, needs: Any, own_topic: int, own_slot: int, ahead: float) -> bool:
        """Fill `slots` with the messages that go with one message. False if any is stale."""
        t = self.times[own_slot, own_topic]
        self.slots[own_topic] = own_slot
        for topic in range(len(needs)):
            if needs[topic] and topic != own_topic:
                slot = self.slots[topic] = self.slot_at(topic, t + ahead)
                if slot < 0 or t - self.times[slot, topic] > self.max_age + ROUNDING:
                    self.stale_topic, self.stale_column = topic, -1
                    return False
        return True

    @inline
    def gather(self, columns: Any, out: Any) -> bool:
        """Copy columns out of the located messages. False if a derivative has no value."""
        for i in range(len(columns)):
            column = columns[i]
            out[i] = self.values[self.slots[self.topic[column]], column]
            if self.order[column] and math.isnan(out[i]):
                self.stale_column = column
                return False
        return True

    @routine
    def sample(self) -> bool:
        """Join the first topic's newest message with the newest of the others."""
        self.stale_topic, self.stale_column = 0, -1
        return bool(
            self.count[0] > self.oldest[0]
            and self.locate(self.prediction_needs, 0, (self.count[0] - 1) % DEPTH, self.max_age)
            and self.gather(self.x_columns, self.x)
            and self.gather(self.query_columns, self.query)
        )

    @inline
    def waits(self, t: float) -> bool:
        """Whether inputs of a label's time `t` may still be on their way."""
        patience, count = min(self.max_age, PATIENCE), self.count[self.label_topic]
        clock_went_back = self.times[(count - 1) % DEPTH, self.label_topic] < t - patience
        if count - self.labels_taken >= DEPTH or clock_went_back:
            return False
        for topic in range(len(self.label_needs)):
            if self.label_needs[topic] and topic != self.label_topic:  # noqa: SIM102
                if self.newest_time(topic) < t:
                    return self.newest_time(0) <= t + patience
        return False

    @inline
    def switch_is_on(self) -> bool:
        if self.switch_topic < 0:
            return True
        slot = self.slots[self.switch_topic]
        if not self.label_needs[self.switch_topic]:
            slot = self.slot_at(self.switch_topic, self.label_t)
        return slot >= 0 and abs(self.values[slot, self.members[self.start[self.switch_topic]]]) > 0

    @routine
    def label(self, hurry: bool) -> int:
        """Join the oldest label that was not taken yet with the inputs of its own time."""
        topic = self.label_topic
        count = self.count[topic] if topic >= 0 else 0
        while self.labels_taken < count and not self.labelled[self.labels_taken % DEPTH]:
            self.labels_taken += 1
        if self.labels_taken == count:
            return NOTHING
        slot = self.labels_taken % DEPTH
        if not hurry and self.waits(self.times[slot, topic]):
            return NOTHING
        overwritten = count - self.labels_taken > DEPTH
        self.labels_taken += 1
        self.label_t, self.label_place = self.times[slot, topic], self.places[slot]
        self.stale_topic, self.stale_column = topic, -1
        if (
            not overwritten
            and self.locate(self.label_needs, topic, slot, 0.0)
            and self.gather(self.x_columns, self.label_x)
            and self.gather(self.y_columns, self.label_y)
        ):
            return JOINED if self.switch_is_on() else HELD
        return STALE
