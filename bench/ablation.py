"""What each of AdaptiveLLM's mechanisms earns: python -m bench.ablation [MECHANISM ...]

A copy of the package is compiled with one mechanism's constants set so that it does nothing. Each
cell is its error over the defaults', as a geometric mean over three seeds or starting rows. The
first row has the defaults on other seeds, and so shows the noise. `trials` names the trial that
suffers most, with the geometric mean over its figures. Each row takes about a minute.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import streamllm as sl
from bench import long_day, trials
from bench.timing import print_table, score

OFF = {
    "averaging by distance": {"STRIDE": 1e-9, "WHITE": 0.0},
    "dead band": {"DEAD_BAND": 0.0},
    "a short stride at first": {"SEASONED": 0.1},
    "caution while young": {"YOUNG": 0.0},
    "forgetting travel at a smaller scale": {"AGING": 0.0},
    "guard": {"PATIENCE": 0.0, "ABSURD": 1e99},
    "hold after a fault": {"RECOVERY": 0},
    "restart after a long bad start": {"YOUTH": 0},
    "learned ridges and switches": {"LEARNING_RATE": 0.0},
    "weight decay": {"WEIGHT_DECAY": 0.0},
    "blunting": {"BLUNTING": 0.0},
    "smaller steps at a close fit": {"CLOSE_FIT": 1e-9},
    "calm on familiar ground": {"CALM": 1.0},
    "process noise": {"DRIFT": 0.0},
    "robust noise": {"SPIKE": 1e3},
    "lasso": {"SPARSITY": 0.0},
    "all units but one": {"SPACING": 1e9},
    "relevance": {"EVEN": 1.0},
    "sharing the store by unit": {"TURNOVER": 0.0},
    "regimes": {"ALARM": 1e99},
}
N_SEEDS = 3


def errors(seed):
    """Of the package that this process has imported, by name."""
    streams = [(X[7 * seed :], Y[7 * seed :]) for X, Y in score().load_streams().values()]
    _, late, frozen = np.transpose([score().errors(sl.AdaptiveLLM, *stream) for stream in streams])
    found = {"late": late.tolist(), "frozen": frozen.tolist()}
    found["cross"] = [score().cross_error(sl.AdaptiveLLM, n, 20_000 - seed) for n in (2, 10, 20)]
    found["day"] = [error for _, error, _ in long_day.trials(100_000 + seed, 20_000)]
    for trial in trials.TRIALS:  # Far below its limit, a figure's size is of no interest.
        found[trial.__name__] = [np.clip(f / limit, 0.2, 100) for _, f, limit in trial(seed)]
    return {name: float(np.log(values).mean()) for name, values in found.items()}


def measure(constants, first_seed=0):
    """The mean logarithm of each error, with these constants changed."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(Path(sl.__file__).parent, Path(folder, "streamllm"))
        files = list(copy.glob("compiled/adaptive/*.py"))
        for name, value in constants.items():
            line = re.compile(rf"^{name} = \S+", re.MULTILINE)
            (file,) = (file for file in files if line.search(file.read_text()))
            file.write_text(line.sub(f"{name} = {value!r}", file.read_text()))
        program = (
            f"import sys, json; sys.path.insert(0, {folder!r}); from bench.ablation import errors; "
            f"print(json.dumps([errors({first_seed} + seed) for seed in range({N_SEEDS})]))"
        )
        runs = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


def rows(names):
    defaults = measure({})
    for name in names:
        found = measure(OFF[name]) if name in OFF else measure({}, N_SEEDS)
        ratios = {key: float(np.exp(found[key] - defaults[key])) for key in found}
        overall = [ratios.pop(key) for key in ("late", "frozen", "cross", "day")]
        worst = max(ratios, key=ratios.get)
        yield name, *overall, f"{worst} {ratios[worst]:.3g}"


if __name__ == "__main__":
    score()
    if unknown := set(sys.argv[1:]) - OFF.keys():
        sys.exit(f"{unknown.pop()!r} is no mechanism. There are: {', '.join(OFF)}")
    header = ["without", "late", "frozen", "cross", "a robot's day", "trials"]
    print_table(header, rows(["(other seeds)", *(sys.argv[1:] or OFF)]))
