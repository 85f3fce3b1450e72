import subprocess
import sys

import pytest

from streamllm.cli import COMMANDS


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_help_has_an_example_and_imports_no_numba(command):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streamllm", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Example" in run.stdout
    assert "numba" not in run.stderr
