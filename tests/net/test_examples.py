import re
import shutil
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from streamllm.net import NodeProcess
from tests.net.nodes import run

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_demo_shows_the_error_fall_jump_and_recover():
    result = run("demo", "--fast")
    assert result.returncode == 0, result.stderr
    lines = [line for line in result.stdout.splitlines() if re.match(r" *[\d.]+ s ", line)]
    rows = [[float(number) for number in re.findall(r"\d+\.\d{3}", line)] for line in lines]
    before = [row[0] for row in rows if len(row) == 1]
    (jump, _), *_, (recovered, still) = (row for row in rows if len(row) == 2)
    assert before[-1] < before[0] / 5
    assert jump > 5 * before[-1]
    assert recovered < min(jump, still) / 5
    assert " 0 lost" in result.stdout
    assert "100 of 100 predictions are the same" in result.stdout


def test_the_python_controller_tracks_better_with_the_node():
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "04_node_and_client.py"], text=True
    )
    alone, helped = map(float, re.findall(r"\d+\.\d+", output))
    assert helped < alone / 5


@pytest.fixture
def c_controller(folder):
    def has(library):
        return subprocess.run(["pkg-config", "--exists", library]).returncode == 0

    tools = all(map(shutil.which, ["cc", "make", "pkg-config"]))
    if not (tools and has("libzmq") and (has("msgpack-c") or has("msgpack"))):
        pytest.skip("needs a C compiler, make, pkg-config, libzmq3-dev and libmsgpack-dev")
    shutil.copytree(EXAMPLES / "07_c_client", folder / "c")
    subprocess.run(["make", "-sBC", folder / "c"], check=True)
    return folder / "c" / "controller"


def test_the_c_controller_falls_back_when_the_node_dies_and_takes_it_up_again(c_controller):
    with NodeProcess("--inputs", 3, "--outputs", 1) as node:
        command = [c_controller, node.sub, node.pub, "0.005"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as controller:
            errors = []

            def run_until(condition):
                for line in islice(controller.stdout, 120):
                    _, trust, error = map(float, re.findall(r"[\d.]+", line))
                    errors.append(error)
                    if condition(trust, error):
                        return
                raise AssertionError(f"it never got there: {errors}")

            try:
                run_until(lambda trust, error: trust > 50 and error < 0.015)
                node.stop(signal.SIGKILL)
                run_until(lambda trust, error: trust == 0 and error > 0.03)
                node.start()
                run_until(lambda trust, error: trust > 50 and error < 0.015)
            finally:
                controller.terminate()
    assert controller.returncode == 0
    assert max(errors) < 0.12  # feedback alone gives 0.06
