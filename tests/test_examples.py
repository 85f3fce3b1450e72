"""The examples that need no node. The others run beside the tests of what they show."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path):
    def printed_numbers(script, *arguments):
        command = [sys.executable, EXAMPLES / script, *arguments]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        return [float(number) for number in re.findall(r"\d+\.\d+", output)]

    return printed_numbers


def test_curve(run, tmp_path):
    assert run("01_curve.py")[0] < 0.15
    assert (tmp_path / "curve.png").exists()


def test_picture(run):
    assert run("02_picture.py")[0] < 0.06
    assert run("02_picture.py", "picture.png")[0] < 0.3


def test_compiled_loop(run):
    without, learned = run("03_compiled_loop.py")
    assert learned < without / 5  # The error includes the first swings, when the map is cautious.


def test_mujoco_arm_beats_a_tuned_observer_with_soft_and_stiff_gains(run, tmp_path):
    errors = run("05_mujoco_arm/run.py", "--hz", "500")
    for without, observer, defaults, alike in (errors[:4], errors[4:]):
        assert alike < observer
        assert defaults < without / 5
    assert (tmp_path / "mujoco_arm.png").exists()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_c_callback(run):
    error, friction = run("09_c_callback/run.py")
    assert error < 0.1
    assert friction == pytest.approx(2.296, abs=0.1)
