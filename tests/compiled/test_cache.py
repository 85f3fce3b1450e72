"""The disk cache, through fresh processes on a copy of the package."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamllm as sl
from tests.models import llm

PROGRAM = """
import hashlib, numba.core.event, streamllm as sl
from tests.models import llm
with numba.core.event.install_recorder("numba:compile") as compiles:
    model = llm()
print(hashlib.sha256(sl.dumps(model)).hexdigest(), len(compiles.buffer))
"""
# A routine that depends on another file, and compiles in a moment.
SMALL_PROGRAM = """
import numba.core.event, numpy as np
from streamllm.compiled.loop import is_finite
with numba.core.event.install_recorder("numba:compile") as compiles:
    result = is_finite(np.array([1e50]))
print(result, sum(e.data["dispatcher"] is is_finite for _, e in compiles.buffer))
"""


@pytest.fixture
def copy(tmp_path):
    root, ignore = Path(__file__).parents[2], shutil.ignore_patterns("__pycache__")
    for folder in ("streamllm", "tests"):
        shutil.copytree(root / folder, tmp_path / folder, ignore=ignore)
    return tmp_path


def run(folder, program):
    """The program's result, and whether it compiled."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "home"), "NUMBA_CACHE_DIR": ""}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=environment)
    result, compiles = output.decode().split()
    return result, int(compiles) > 0


def test_cold_and_warm_give_the_same_bits(copy):
    expected = hashlib.sha256(sl.dumps(llm())).hexdigest()
    assert run(copy, PROGRAM) == (expected, True)
    assert run(copy, PROGRAM) == (expected, False)
    # Its callers stay cached, and must find it again by name.
    next(copy.glob("streamllm/compiled/__pycache__/*/learn_any-*")).write_bytes(b"\0" * 99)
    assert run(copy, PROGRAM) == (expected, True)


def test_emptied_files_are_compiled_again(copy):
    run(copy, SMALL_PROGRAM)
    files = list(copy.glob("streamllm/compiled/__pycache__/*/*"))
    assert files
    for file in files:
        file.write_bytes(b"")
    assert run(copy, SMALL_PROGRAM) == ("True", True)
    assert run(copy, SMALL_PROGRAM) == ("True", False)


def test_it_falls_back_to_the_home_folder_and_then_does_without(copy):
    # A file in a folder's place stops even root from writing there.
    (copy / "streamllm/compiled/__pycache__").touch()
    assert [run(copy, SMALL_PROGRAM) for _ in range(2)] == [("True", True), ("True", False)]
    shutil.rmtree(copy / "home")
    (copy / "home").touch()
    assert run(copy, SMALL_PROGRAM) == ("True", True)


def test_an_edit_to_another_file_takes_effect(copy):
    assert run(copy, SMALL_PROGRAM) == ("True", True)
    status = copy / "streamllm/compiled/status.py"
    status.write_text(status.read_text().replace("LARGEST = 1e100", "LARGEST = 1e10"))
    assert run(copy, SMALL_PROGRAM) == ("False", True)


def test_a_users_cached_loop_survives_a_version_that_renames_a_class(copy):
    program = """
import numpy as np, streamllm as sl
from tests.loops import apply_rows
f = sl.DecisionFunction([2.0], 0.0, sl.kernels.Linear(), [[3.0]])
apply_rows(f.state, np.ones((1, 1)), out := np.empty((1, 1)))
print(out.item(), len(apply_rows.stats.cache_misses))
"""
    assert [run(copy, program) for _ in range(2)] == [("6.0", True), ("6.0", False)]
    for file in copy.glob("streamllm/**/*.py"):
        file.write_text(file.read_text().replace("DecisionState", "RenamedState"))
    assert run(copy, program) == ("6.0", True)


def test_importing_loads_nothing_heavy():
    program = "import sys, streamllm; print({'numba', 'zmq', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


def test_after_the_compile_command_a_replay_compiles_nothing(tmp_path):
    subprocess.run([sys.executable, "-m", "streamllm", "compile"], check=True)
    (tmp_path / "log.csv").write_text("a,b\n" + "".join(f"{i},{i % 7}\n" for i in range(99)))
    program = """
import contextlib, io, numba.core.event
from streamllm.cli import main
with numba.core.event.install_recorder("numba:compile") as compiles:
    with contextlib.redirect_stdout(io.StringIO()):
        main("replay log.csv --x a --y b --json".split(), standalone_mode=False)
print(len(compiles.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"0"
