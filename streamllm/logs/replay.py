"""Learning from a log in bounded memory, with the very bits of `model.replay` on all of it."""

import copy
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import streamllm
from streamllm.compiled.protocol import Floats
from streamllm.logs import LogError, open_log, samples_of
from streamllm.logs.backlog import Backlog
from streamllm.logs.samples import Samples
from streamllm.logs.scores import Moments, Score, square_sum
from streamllm.maps.overrides import Overrides
from streamllm.model import Learner, Model
from streamllm.signals import Selections

WARM_UP = 0.05  # of the rows, which are learned but not scored
LARGEST_STEP = 8192
SHOWN = 500  # last rows, which a plot shows one by one


@dataclass(frozen=True)
class Settings:
    selections: Selections
    delay: int = 0
    holdout: float = 0.2
    snapshot: bytes | None = None  # of the model to start from
    max_units: int | None = None
    frozen: bool = False
    trace: bool = False
    overrides: Overrides = field(default_factory=Overrides)


@dataclass
class Trace:
    """What a plot draws."""

    curve: list[tuple[int, Floats, int]] = field(default_factory=list)  # rows, MSE, units
    last: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)  # y, prediction, std


@dataclass
class Result:
    report: dict[str, Any]
    snapshot: bytes
    trace: Trace


class Run:
    """Feeds a model one stretch of rows after another, and scores it."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.delay = model, settings.delay
        learns = isinstance(model, Learner) and model.n_labels and not settings.frozen
        self.learner: Any = model if learns else None
        self.recent = np.empty((0, model.n_inputs + model.n_outputs))  # the last delay + 1 rows
        self.online = Score(model.n_inputs, model.n_outputs)
        self.tail = Score(model.n_inputs, model.n_outputs)
        self.head = Moments(model.n_inputs + model.n_outputs)
        self.stopped: tuple[Model, Floats] | None = None  # the model and label where the tail began

    def advance(self, rows: Floats, scored: bool, in_tail: bool) -> Floats:
        n = self.model.n_inputs
        if in_tail and self.stopped is None:
            self.stopped = copy.deepcopy(self.model), self.recent[0, n:]
        known = np.concatenate([self.recent, rows])
        predictions = self._predict(known[-(len(rows) + self.delay) :], len(rows))
        if scored:
            self.online.add(rows, predictions, known[: len(rows), n:])
        if self.stopped:
            self.tail.add(rows, self.stopped[0].apply(rows[:, :n]), self.stopped[1])
        else:
            self.head.add(rows)
        self.recent = known[-(self.delay + 1) :]
        return predictions

    def _predict(self, rows: Floats, count: int) -> Floats:
        """For the last `count` rows. Those before them still wait to be learned."""
        x, y = np.hsplit(rows, [self.model.n_inputs])
        if self.learner is None:
            return self.model.apply(x[-count:])
        if count > 1 or len(rows) <= self.delay:
            return self.learner.replay(x, y, self.delay)[-count:]
        prediction = self.model.apply(x[-1:])
        self.learner.train(x[0], y[0])
        return prediction


def replay_log(
    path: Path, settings: Settings, progress: Callable[[int, int], None] = lambda *_: None
) -> Result:
    """`progress` is told the rows done and the rows expected."""
    samples = samples_of(open_log(path), settings.selections)
    backlog, trace = Backlog(samples), Trace()
    if not (total := backlog.fill(settings.delay + SHOWN)):
        raise LogError(f"{path} has no usable rows{_why_none(samples)}")
    if total <= settings.delay:
        raise LogError(
            f"{path} has {total:,} usable rows, so with --delay {settings.delay} "
            "none would be learned"
        )
    run = Run(model := _starting_model(samples, settings), settings)
    overridden = settings.overrides.apply_to(model)
    held_before = getattr(model.state, "n_held", 0)

    while True:
        done = backlog.taken
        step = max(min(done // 50 + 16, LARGEST_STEP), settings.delay)
        if done == (total := backlog.fill(step + SHOWN)):
            break
        scored_from = max(int(WARM_UP * total), settings.delay + 1)
        tail_from = max(total - int(settings.holdout * total), scored_from)
        shown_from = total - SHOWN if settings.trace else total
        ends = [end for end in (scored_from, tail_from, shown_from, total) if end > done]
        rows = backlog.take(1 if done >= shown_from else min(done + step, *ends) - done)
        x, y = np.hsplit(rows, [model.n_inputs])
        std = model.std(x[0]) if done >= shown_from and hasattr(model, "std") else np.nan * y[0]
        scored = done >= scored_from or run.online.moments.count > 0
        predictions = run.advance(rows, scored, done >= tail_from)
        if settings.trace:
            units = getattr(model, "n_units", 0)
            trace.curve.append((backlog.taken, square_sum(y - predictions) / len(y), units))
            if done >= shown_from:
                trace.last.append((y[0], predictions[0], std))
        progress(backlog.taken, total)

    # A young model may also throw away rows that it had learned from another log.
    held_back = min(getattr(model.state, "n_held", 0) - held_before, backlog.taken)
    report = {
        "log": str(path),
        "rows": backlog.taken,
        **asdict(samples.tally),
        "held": samples.tally.held + held_back,
        "held_back": held_back,
        "overridden": overridden,
        "remark": samples.log.remark,
        "inputs": samples.input_names,
        "outputs": samples.output_names,
        "delay": settings.delay,
        "learned": run.learner is not None,
        "units": model.summary().get("units"),
        "scored": run.online.moments.count,
        **run.online.figures(run.online.moments),
        "holdout": run.stopped and {"rows": run.tail.moments.count, **run.tail.figures(run.head)},
    }
    return Result(report, streamllm.dumps(model), trace)


def _starting_model(samples: Samples, settings: Settings) -> Any:
    inputs, outputs = samples.input_names, samples.output_names
    if settings.snapshot is not None:
        model = streamllm.loads(settings.snapshot)
    else:
        capacity: dict[str, Any] = {"max_units": settings.max_units} if settings.max_units else {}
        model = streamllm.AdaptiveLLM(len(inputs), len(outputs), **capacity)
    model.bind_names(inputs, outputs)
    return model


def _why_none(samples: Samples) -> str:
    tally = samples.tally
    if tally.held:
        return f": --learn-if was off for {tally.held:,} labels"
    if tally.skipped:
        return tally.skips()
    return f": {samples.output_names[0]} has no values" if tally.unlabelled else ""
