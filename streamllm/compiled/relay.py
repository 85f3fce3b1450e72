"""Answering and learning a run of samples of one layout, from socket to socket."""

from collections.abc import Callable
from functools import partial
from time import CLOCK_MONOTONIC, CLOCK_REALTIME

import numpy as np
from numba.core import types

from streamllm.compiled.link import Link, new_link
from streamllm.compiled.loop import copy, is_finite
from streamllm.compiled.protocol import Floats, ModelState
from streamllm.compiled.runtime import State, inline
from streamllm.compiled.runtime.c_calls import clock
from streamllm.compiled.runtime.objects import acquire_gil, release_gil
from streamllm.compiled.runtime.routine import entry_point
from streamllm.compiled.runtime.views import floats_at, words_at
from streamllm.compiled.wire import ABSENT, Layout

ID, T, VECTORS = 0, 1, 2  # places among the words
LONGEST_RUN, JOURNAL_WORDS = 64, 2**16


class Exchange(State):
    """Samples of words (id, t, x, label, query), and their answers.

    An answer's words are (id, t, y, disturbance, std, novelty, residual).
    The arrays are a journal, with a row for each sample of the last run.
    """

    sample: Layout
    answer: Layout
    given: Floats  # the sample's words, of which the id is really an integer
    written: Floats  # the answer's
    at_x: Floats  # the prediction at x
    latency: Floats
    n_labels: int  # 0 if there is neither label nor residual
    n_disturbances: int  # 0 if the answer has none

    def __init__(
        self, sample: Layout, answer: Layout, n_outputs: int, n_labels: int, n_disturbances: int
    ) -> None:
        n_rows = min(JOURNAL_WORDS // len(sample.places) + 1, LONGEST_RUN)
        super().__init__(
            sample=sample,
            answer=answer,
            given=np.zeros((n_rows, len(sample.places))),
            written=np.zeros((n_rows, len(answer.places))),
            at_x=np.zeros((n_rows, n_outputs)),
            latency=np.zeros(n_rows),
            n_labels=n_labels,
            n_disturbances=n_disturbances,
        )

    @inline
    def accepts(self, link: Link, row: int) -> bool:
        """Whether the link holds a sample with this layout and finite numbers. Reads it."""
        if not link.has_topic or link.size != len(self.sample.message):
            return False
        given = self.given[row]
        alike = self.sample.read(link.inbox, given)
        return alike and words_at(given.ctypes.data, 1)[ID] >= 0 and is_finite(given[T:])

    @inline
    def respond(self, model: ModelState, estimate: int, row: int) -> None:
        """Write the answer's message."""
        given, written, at_x = self.given[row], self.written[row], self.at_x[row]
        x, label = given[VECTORS:][: model.n_inputs], given[VECTORS + model.n_inputs :]
        y, query = written[VECTORS:][: len(at_x)], label[self.n_labels :]
        end = len(written) - self.n_labels
        extras, residual = written[VECTORS + len(y) : end], written[end:]
        disturbance, error_bars = extras[: self.n_disturbances], extras[self.n_disturbances :]
        copy(floats_at(estimate, len(disturbance)), disturbance)
        model.predict(x, at_x)
        copy(at_x, y)
        if len(query):
            model.predict(query, y)
        if len(error_bars):
            model.assess(query if len(query) else x, error_bars)
        for k in range(self.n_labels):
            residual[k] = label[k] - at_x[k]
        written[ID] = given[ID]
        written[T] = given[T] if self.sample.has(T) else clock(CLOCK_REALTIME)
        self.answer.write(written)


@entry_point
def relay(
    model: ModelState, estimate: int, exchange: Exchange, link: Link, seconds: float, learning: int
) -> int:
    """Answer the sample that the link holds, and those that follow it. Returns how many.

    It stops once one ends after `seconds`, the journal is full, the link is quiet, or something
    else comes. `estimate` is the address of the model's disturbance, if answers carry it.
    """
    thread, count, arrived = release_gil(), 0, clock(CLOCK_MONOTONIC)
    until = arrived + seconds
    while exchange.accepts(link, count):
        exchange.respond(model, estimate, count)
        exchange.latency[count] = clock(CLOCK_MONOTONIC) - arrived
        link.reply(exchange.answer.message)
        if learning:
            model.learn_row(exchange.given[count][VECTORS:])
        count += 1
        if count == len(exchange.latency) or clock(CLOCK_MONOTONIC) >= until:
            break
        link.wait(until)
        arrived = clock(CLOCK_MONOTONIC)
    acquire_gil(thread)
    return count


def relaying(model: ModelState) -> Callable[..., int]:
    """Compile `relay`, and bind its first two arguments to this model."""
    empty = Layout(b"", [ABSENT])
    kinds = [s._numba_type_ for s in (model, Exchange(empty, empty, 0, 0, 0), new_link())]
    compiled = relay.compile((kinds[0], types.int64, *kinds[1:], types.float64, types.int64))
    estimate = model.disturbance.ctypes.data if hasattr(model, "disturbance") else 0
    return partial(compiled, model, estimate)
