"""Snapshots off the loop: the loop copies the state into a twin, and a thread writes the twin."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy

from streamllm import snapshot
from streamllm.model import Learner
from streamllm.net.errors import Complaints, log
from streamllm.net.predictor import Predictor
from streamllm.net.store import PAUSE, Store

MARGIN = 0.05  # seconds by which the loop may be late to start a snapshot


class Saver:
    """Keeps the store's file at most `interval` seconds behind the predictor's model.

    A snapshot starts every half interval, which leaves the other half for writing it.
    """

    def __init__(self, store: Store, predictor: Predictor, interval: float) -> None:
        self._store, self._predictor, self._interval = store, predictor, interval
        self._writer = ThreadPoolExecutor(1, "snapshots")
        self._writing: Future[None] = self._writer.submit(lambda: None)
        self._original: Learner | None = None
        self._twin: Learner | None = None
        self._copied: tuple[Learner, object, float] | None = None  # `_write`'s arguments
        self._complaints = Complaints(period=60.0)
        self._saved: object = predictor.revision
        self._begun, self._due = False, 0.0
        self.count = 0
        self.error: str | None = None
        self.save().exception()  # a failure is reported, as a later one would be

    @property
    def busy(self) -> bool:
        return not self._writing.done()

    def tend(self, now: float) -> None:
        """Call just after a reply. Copying and packing each get a gap between two samples."""
        if self._copied:
            self._submit()
        elif now >= self._due and not self.busy:
            time.sleep(PAUSE)
            self._copy()

    def save(self) -> "Future[None]":
        """Start writing the model as it is now. The last write must be done."""
        self._copy()
        self._submit()
        return self._writing

    def close(self) -> None:
        """Write the last snapshot, and raise if that fails."""
        self._writing.exception()
        self.save().result()
        self._writer.shutdown()

    def _copy(self) -> None:
        model, started = self._predictor.model, time.monotonic()
        if not isinstance(model, Learner):
            return
        self._due = started + self._interval / 2 - MARGIN
        if self._twin is None or model is not self._original:
            self._original, self._twin = model, deepcopy(model)
        model.copy_to(self._twin)
        self._copied = self._twin, self._predictor.revision, started

    def _submit(self) -> None:
        if self._copied:
            self._writing, self._copied = self._writer.submit(self._write, *self._copied), None

    def _write(self, twin: Learner, revision: object, started: float) -> None:
        time.sleep(PAUSE)
        try:
            if not self._begun:
                self._store.begin(twin)
                self._begun = True
            elif revision != self._saved or not self._store.path.exists():
                self._store.write(snapshot.pieces(twin))
                self.count += 1
        except Exception as error:
            self.error = str(error) or repr(error)
            self._complaints.report("no snapshot was written, but serving goes on", self.error)
            raise
        if self.error:
            log.info("snapshots are being written again")
        self._saved, self.error = revision, None
        if (took := time.monotonic() - started) > self._interval / 2 + MARGIN:
            risk = f"one took {took:.2f} s, so a crash may cost more than {self._interval:g} s"
            self._complaints.report("snapshots are slow", risk)
