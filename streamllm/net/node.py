"""The node's loop. One thread answers and learns, and does the chores between two messages."""

from collections.abc import Callable
from itertools import chain, islice
from time import monotonic, sleep, time
from typing import Protocol

from streamllm.compiled.link import Link
from streamllm.errors import SampleError
from streamllm.net.errors import log
from streamllm.net.messages import PING, PONG, SAMPLE, STATUS, Message, checked_id, decode
from streamllm.net.predictor import Predictor
from streamllm.net.saver import Saver
from streamllm.net.shortcut import link_between
from streamllm.net.sockets import NOBLOCK, RECEIVE_QUEUE, Publisher, Received, Subscriber

TICK = 0.02  # seconds between two rounds of chores
IDLE = 0.25  # seconds of silence after which no label waits for its inputs any longer
STATUS_EVERY = 1.0
MISSING_AFTER, MISSING_EVERY = 2.0, 30.0
LAST_CALL = 0.1  # seconds in which a stopping node answers what it has already received
STALL, CATCH_UP = 0.1, 0.02  # seconds without running, and then for ZeroMQ to fetch what waits
BACKLOG = 10 * RECEIVE_QUEUE  # messages that --latest passes over at most before it answers


class Feed(Protocol):
    """Turns messages into the predictor's work."""

    @property
    def topics(self) -> tuple[str, ...]: ...

    def take(self, topic: str, message: Message, arrived: float) -> bool:
        """True if a prediction is due. Raises SampleError to reject the message."""

    def answer(self, arrived: float) -> None:
        """Publish the prediction that became due last, and then learn."""

    def hurry(self, link: Link, payload: bytes, seconds: float) -> bool:
        """Answer a `sample`, and the like ones that follow for `seconds`, in compiled code.

        False, with nothing done, if it has to be decoded.
        """

    def tend(self, now: float, idle: bool) -> None: ...

    def missing(self) -> list[str]:
        """A line for each thing that is needed but has never arrived."""


class Node:
    """`chores` are called with the time at each tick, which follows a reply where there is one."""

    def __init__(
        self, inlet: Subscriber, outlet: Publisher, feed: Feed, predictor: Predictor
    ) -> None:
        self._inlet, self._outlet, self._feed, self._predictor = inlet, outlet, feed, predictor
        self._counts, self._link = predictor.counts, link_between(inlet, outlet)
        self.saver: Saver | None = None
        self.chores: list[Callable[[float], None]] = []
        self._stopping = False
        self._status_due, self._missing_due = monotonic(), monotonic() + MISSING_AFTER
        self._heard, self._heard_at = 0, monotonic()
        inlet.socket.rcvtimeo = int(TICK * 1e3)

    def stop(self, *signal: object) -> None:
        self._stopping = True

    def run(self, spin: bool, latest: bool) -> None:
        """Serve until `stop`."""
        self._link.patience = TICK if spin else 0.0
        while not self._stopping:
            self._serve(monotonic() + TICK, NOBLOCK if spin else 0, latest)
            self._tick(monotonic())
        deadline = monotonic() + LAST_CALL
        while self._inlet.has_more() and monotonic() < deadline:
            self._serve(monotonic(), NOBLOCK, latest)
        self._feed.tend(monotonic(), idle=True)
        self._predictor.publish(STATUS, self.status())

    def status(self) -> Message:
        status = {"t": time(), **self._predictor.status()}
        if self.saver:
            status["snapshots"] = self.saver.count
            if error := self.saver.error:
                status["snapshot_error"] = error
        return status

    def _serve(self, until: float, flags: int, latest: bool) -> None:
        """Answer messages until one ends after `until`, or the socket has been quiet until then."""
        receive, take, answer = self._inlet.take, self._take, self._feed.answer
        hurry, link, heard = self._feed.hurry, self._link, self._counts.received
        while True:
            received = receive(flags)
            now = monotonic()
            if latest and now > until + STALL:
                sleep(CATCH_UP)
            if received is None:
                # Spinning could put the chores just in front of a sample. Wait a tick for one.
                if now >= until + (TICK if self._counts.received > heard else 0.0):
                    return
                continue
            topic, payload = received
            if latest and (newer := receive(NOBLOCK)):
                self._answer_newest(take(topic, payload, now), newer, now)
            elif topic == SAMPLE and hurry(link, payload, 0.0 if latest else until - now):
                if frames := link.leftovers():
                    self._inlet.put_back(frames)
                    continue  # no chore may come between the frames of a message
            elif take(topic, payload, now):
                answer(now)
            if monotonic() >= until:
                return

    def _take(self, topic: str, payload: bytes, arrived: float) -> bool:
        try:
            if topic != PING:
                self._counts.received += 1
                return self._feed.take(topic, decode(payload), arrived)
            id = checked_id(decode(payload).get("id", 0))
            self._predictor.publish(PONG, {"id": id, **self.status()})
        except SampleError as error:
            self._predictor.reject(error)
        return False

    def _answer_newest(self, due: bool, newer: Received, arrived: float) -> None:
        """Read `newer` and all that waits behind it. `due`: the message before is a sample."""
        for topic, payload in chain([newer], islice(iter(self._inlet.take, None), BACKLOG)):
            if due and topic == PING:  # its status must count the samples before it
                self._feed.answer(arrived)
                due = False
            if self._take(topic, payload, now := monotonic()):
                self._counts.skipped += due
                due, arrived = True, now
        if due:
            self._feed.answer(arrived)

    def _tick(self, now: float) -> None:
        if self._counts.received != self._heard:
            self._heard, self._heard_at = self._counts.received, now
        self._feed.tend(now, idle=now - self._heard_at > IDLE)
        self._inlet.tend()
        if now >= self._status_due:
            self._status_due = max(self._status_due + STATUS_EVERY, now + STATUS_EVERY / 2)
            self._predictor.publish(STATUS, self.status())
            self._outlet.forget_subscriptions()
        elif self.saver:  # never both in one tick, which would add up their delays
            self.saver.tend(now)
        if now >= self._missing_due:
            self._missing_due = now + MISSING_EVERY
            for line in self._feed.missing():
                log.warning("%s", line)
        for chore in self.chores:
            chore(now)
